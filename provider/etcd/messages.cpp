#include "provider/etcd/messages.h"

#include <openssl/evp.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "provider/base/error.h"

namespace hashgrove::etcd {
namespace {

using Json = nlohmann::json;

constexpr int kPageEntries = 1000;

[[noreturn]] void throw_nonsense() {
  throw Error(Reason::bad_key_store, "the answer is not one of etcd's JSON gateway");
}

std::string to_base64(const std::string& bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()),
                              reinterpret_cast<const uint8_t*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

std::string from_base64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                      reinterpret_cast<const uint8_t*>(text.data()), static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (size < padding) throw_nonsense();
  bytes.resize(size - padding);
  return bytes;
}

// The gateway writes numbers as strings.
uint64_t revision_in(const Json& field) {
  const auto& text = field.get_ref<const std::string&>();
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number <= 0) throw_nonsense();
  return number;
}

Json reading_of(const std::string& name) { return {{"request_range", {{"key", to_base64(name)}}}}; }

// Deeper than any of etcd's, and not so deep that a copy would overflow the stack.
Json parse_shallow(const std::string& text) {
  constexpr int kMostLevels = 16;
  return Json::parse(
      text, [](int depth, Json::parse_event_t, Json&) { return depth < kMostLevels; }, false);
}

}  // namespace

std::string request_for(const std::vector<std::string>& names) {
  Json request;
  for (const std::string& name : names) request["success"].push_back(reading_of(name));
  return request.dump();
}

std::string request_for_past(const std::string& name, uint64_t revision) {
  Json reading = reading_of(name);
  reading["request_range"]["revision"] = std::to_string(revision);
  return Json{{"success", Json::array({reading})}}.dump();
}

std::string request_for_changes(const std::string& first, const std::string& end,
                                uint64_t revision) {
  Json reading = reading_of(first);
  reading["request_range"].update({{"range_end", to_base64(end)},
                                   {"limit", kPageEntries},
                                   {"min_mod_revision", std::to_string(revision)}});
  return Json{{"success", Json::array({reading})}}.dump();
}

std::string request_to_commit(const Entries& read, const Entries& puts,
                              const std::string& receipt) {
  Json request;
  for (const auto& [name, entry] : read) {
    request["compare"].push_back({{"key", to_base64(name)},
                                  {"target", "MOD"},
                                  {"result", "EQUAL"},
                                  {"mod_revision", std::to_string(entry.revision)}});
  }
  for (const auto& [name, entry] : puts)
    request["success"].push_back(
        {{"request_put", {{"key", to_base64(name)}, {"value", to_base64(entry.value)}}}});
  if (!receipt.empty()) request["failure"].push_back(reading_of(receipt));
  return request.dump();
}

// What is false, zero or empty is left out of an answer.
Answer parse_answer(const std::string& text) {
  try {
    Json json = parse_shallow(text);
    Answer answer{revision_in(json.at("header").at("revision")), json.value("succeeded", false)};
    for (Json& response : json["responses"]) {
      Json& range = response["response_range"];
      answer.more = answer.more || (!range.is_null() && range.value("more", false));
      for (const Json& pair : range["kvs"]) {
        answer.entries[from_base64(pair.at("key"))] = {from_base64(pair.value("value", "")),
                                                       revision_in(pair.at("mod_revision"))};
      }
    }
    return answer;
  } catch (const Json::exception&) {
    throw_nonsense();
  }
}

bool is_out_of_range(const std::string& text) {
  return parse_refusal(text).find("mvcc: required revision") != std::string::npos;
}

std::string parse_refusal(const std::string& text) {
  constexpr size_t kMostBytes = 120;
  Json json = parse_shallow(text);
  const bool has_message = json.is_object() && json["message"].is_string();
  return (has_message ? json["message"].get<std::string>() : text.substr(0, text.find('\n')))
      .substr(0, kMostBytes);
}

}  // namespace hashgrove::etcd
