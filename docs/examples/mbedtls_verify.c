/* Verifies a bare LMS signature with Mbed TLS 3.6, as a boot loader would.
 * Usage: mbedtls_verify PUBLIC_KEY IMAGE SIGNATURE */

#include <mbedtls/lms.h>
#include <psa/crypto.h>
#include <stdio.h>

enum { kMostBytes = 16 << 20 };

struct file {
  unsigned char bytes[kMostBytes];
  size_t size;
};

static int load(const char* path, struct file* file) {
  FILE* stream = fopen(path, "rb");
  if (stream == NULL) return 0;
  file->size = fread(file->bytes, 1, sizeof file->bytes, stream);
  const int is_whole = feof(stream);
  return fclose(stream) == 0 && is_whole;
}

int main(int argc, char** argv) {
  static struct file key;
  static struct file image;
  static struct file signature;
  if (argc != 4 || !load(argv[1], &key) || !load(argv[2], &image) || !load(argv[3], &signature)) {
    puts("give a public key, an image under 16 MiB, and its signature");
    return 2;
  }
  mbedtls_lms_public_t lms;
  mbedtls_lms_public_init(&lms);
  const int is_valid =
      psa_crypto_init() == PSA_SUCCESS &&
      mbedtls_lms_import_public_key(&lms, key.bytes, key.size) == 0 &&
      mbedtls_lms_verify(&lms, image.bytes, image.size, signature.bytes, signature.size) == 0;
  mbedtls_lms_public_free(&lms);
  puts(is_valid ? "valid" : "not valid");
  return is_valid ? 0 : 1;
}
