"""One verified handshake with nginx on loopback, for scripts/quickstart --tls."""

from contextlib import closing
from pathlib import Path

from lab import Lab


def classic_leaf(lab: Lab, issuer: Path) -> Path:
    leaf = lab.certificate("ECDSA", "leaf")
    authority = ("-CA", issuer, "-CAkey", issuer.with_suffix(".key"))
    lab.openssl(
        "req",
        "-new",
        "-key",
        leaf.with_suffix(".key"),
        "-subj",
        "/CN=leaf",
        *authority,
        "-out",
        leaf,
    )
    return leaf


def main() -> None:
    with closing(Lab()) as lab:
        certificate = served = lab.certificate("SHA2-128f")
        ciphers = "DEFAULT"
        if lab.openssl("version").stdout.split()[1].startswith(("3.0.", "3.1.")):
            print(
                "An SLH-DSA server key needs OpenSSL 3.2, which this would install with micromamba."
            )
            print("Without it, the server has an ECDSA key that an SLH-DSA CA has signed.")
            served, ciphers = classic_leaf(lab, certificate), "DEFAULT@SECLEVEL=0"

        def set_ciphers(text: str) -> str:
            return text.replace("location /", f"ssl_ciphers {ciphers}; location /")

        with lab.nginx(served, edit=set_ciphers) as nginx:
            client = (
                f"s_client -brief -ign_eof -verify_return_error -cipher {ciphers} -connect "
                f"127.0.0.1:{nginx.port}"
            )
            print(f"$ openssl {client}")
            result = lab.openssl(
                *client.split(), "-CAfile", certificate, input="GET / HTTP/1.0\r\n\r\n"
            )
        print(result.stderr + result.stdout.splitlines()[0])


if __name__ == "__main__":
    main()
