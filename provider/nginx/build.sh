#!/usr/bin/env bash
# Builds the module with nginx's own build system, in a copy of its source tree.
# Usage: build.sh NGINX_SOURCE WORK_FOLDER OUTPUT OPENSSL_INCLUDE [CONFIGURE_FLAG...]
set -euo pipefail
source_tree=$1 work=$2 output=$3 openssl_include=$4
shift 4

# A module loads only into an nginx that was configured like it. Debian's nginx-dev says how.
NGX_CONF_FLAGS=(--with-compat --with-http_ssl_module)
if (($# > 0)); then
  NGX_CONF_FLAGS=("$@")
elif [[ -f $source_tree/conf_flags ]]; then
  # shellcheck source=/dev/null
  source "$source_tree/conf_flags"
fi

# nginx's makefiles cannot take paths with spaces, so all that they see is inside the copy.
rm -rf "$work"
mkdir -p "$work"/{hashgrove,base,tls} "$(dirname "$output")"
cp -RL "$source_tree"/{auto,src} "$work"
cp "$(dirname "$0")"/{config,*.c,*.h} "$work/hashgrove"
cp "$(dirname "$0")/../base/host_hooks.h" "$work/base"
ln -s "$openssl_include/openssl" "$work/tls/openssl"
configure=$(realpath "$source_tree/configure")
[[ -f $configure ]] || configure=auto/configure

# nodelete: nginx unloads its modules before OpenSSL frees the stacks that this one allocated.
cd "$work"
{
  sh "$configure" "${NGX_CONF_FLAGS[@]}" --add-dynamic-module=hashgrove \
    --with-cc-opt='-O2 -Itls -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2' \
    --with-ld-opt=-Wl,-z,relro,-z,now,-z,nodelete &&
    make -f objs/Makefile objs/ngx_http_hashgrove_module.so
} >build.log 2>&1 || {
  tail -n 30 build.log >&2
  exit 1
}
cp objs/ngx_http_hashgrove_module.so "$output"
