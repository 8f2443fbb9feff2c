"""The back ends' built-in known answers, derived here from FIPS 205 alone."""

import hashlib
import re
from pathlib import Path

LAYERS, HEIGHT, FORS_HEIGHT, FORS_TREES = 2, 3, 5, 3


class ToySigner:
    def __init__(self, shake, n):
        self.shake, self.n = shake, n
        self.secret = bytes(range(0x10, 0x10 + n))
        self.seed = bytes(range(0x50, 0x50 + n))

    def hash(self, address, data):
        sizes = (4, 12, 4, 4, 4, 4) if self.shake else (1, 8, 1, 4, 4, 4)
        packed = b"".join(v.to_bytes(size, "big") for v, size in zip(address, sizes, strict=True))
        if self.shake:
            return hashlib.shake_256(self.seed + packed + data).digest(self.n)
        function = hashlib.sha512() if self.n > 16 and len(data) > self.n else hashlib.sha256()
        function.update(self.seed.ljust(function.block_size, b"\0") + packed + data)
        return function.digest()[: self.n]

    def chain(self, place, leaf, chain, steps):
        value = self.hash((*place, 5, leaf, chain, 0), self.secret)
        for step in range(steps):
            value = self.hash((*place, 0, leaf, chain, step), value)
        return value

    def xmss_node(self, place, height, index):
        if height == 0:
            ends = b"".join(self.chain(place, index, c, 15) for c in range(2 * self.n + 3))
            return self.hash((*place, 1, index, 0, 0), ends)
        children = b"".join(self.xmss_node(place, height - 1, 2 * index + i) for i in (0, 1))
        return self.hash((*place, 2, 0, height, index), children)

    def fors_secret(self, tree, leaf, index):
        return self.hash((0, tree, 6, leaf, 0, index), self.secret)

    def fors_node(self, tree, leaf, height, index):
        if height == 0:
            data = self.fors_secret(tree, leaf, index)
        else:
            data = b"".join(self.fors_node(tree, leaf, height - 1, 2 * index + i) for i in (0, 1))
        return self.hash((0, tree, 3, leaf, height, index), data)

    def sign(self, digest):
        tree, leaf = digest[2] % 8, digest[3] % 8
        body = roots = b""
        for i in range(FORS_TREES):
            index = 32 * i + (int.from_bytes(digest[:2], "big") >> (11 - 5 * i)) % 32
            body += self.fors_secret(tree, leaf, index)
            for height in range(FORS_HEIGHT):
                body += self.fors_node(tree, leaf, height, (index >> height) ^ 1)
            roots += self.fors_node(tree, leaf, FORS_HEIGHT, i)
        message = self.hash((0, tree, 4, leaf, 0, 0), roots)
        for layer in range(LAYERS):
            digits = [int(c, 16) for c in message.hex()]
            digits += [int(c, 16) for c in f"{sum(15 - d for d in digits):03x}"]
            body += b"".join(self.chain((layer, tree), leaf, c, d) for c, d in enumerate(digits))
            for height in range(HEIGHT):
                body += self.xmss_node((layer, tree), height, (leaf >> height) ^ 1)
            message = self.xmss_node((layer, tree), HEIGHT, 0)
            tree, leaf = divmod(tree, 8)
        return body


def checksums():
    for shake in (False, True):
        for n in (16, 24, 32):
            total = 0xCBF29CE484222325
            for byte in ToySigner(shake, n).sign(bytes(range(0xA3, 0xA7))):
                total = (total ^ byte) * 0x100000001B3 % 2**64
            yield f"0x{total:016x}"


def test_built_in_checksums_follow_from_the_standard():
    source = (Path(__file__).parents[1] / "cpu/core/contract/self_test.cpp").read_text()
    table = re.search(r"kChecksums\[kSuiteCount\] = \{(.*?)\}", source, re.DOTALL).group(1)
    assert re.findall(r"0x\w+", table) == list(checksums())
