// Readings of a cluster, and changes that are made only if those still hold.
#pragma once

#include "provider/base/handles.h"
#include "provider/etcd/gateway.h"

namespace hashgrove::etcd {

class Transaction {
 public:
  // These are read at once, in one request.
  Transaction(Gateway& gateway, const std::vector<std::string>& names, StillWanted wanted);

  // The cluster's, at that first reading.
  uint64_t revision() const { return revision_; }
  // As it was read, whatever has been put.
  const Entry& get(const std::string& name);
  void put(const std::string& name, Bytes value);
  // The line is a receipt too, so the change is never made twice. Without one, a change that was
  // made may be reported as one that was not.
  void log(const std::string& line);
  // False if something that was read has changed.
  bool commit();

 private:
  uint64_t read(const std::vector<std::string>& names);

  Gateway& gateway_;
  StillWanted wanted_;
  Entries read_;
  Entries puts_;
  std::string receipt_;
  uint64_t revision_;
};

}  // namespace hashgrove::etcd
