"""XMSS and XMSS^MT signatures for any set of RFC 8391, with no tree behind them.

A verifier sees one leaf of each layer, so the path's nodes can be anything: the root follows.
"""

import hashlib
import struct

HASHES = {  # n, the hash, and the first type of XMSS and of XMSS^MT
    "SHA2_256": (32, "sha256", 0x01, 0x01),
    "SHA2_512": (64, "sha512", 0x04, 0x09),
    "SHAKE_256": (32, "shake_128", 0x07, 0x11),
    "SHAKE_512": (64, "shake_256", 0x0A, 0x19),
    "SHA2_192": (24, "sha256", 0x0D, 0x21),
    "SHAKE256_256": (32, "shake_256", 0x10, 0x29),
    "SHAKE256_192": (24, "shake_256", 0x13, 0x31),
}
SHAPES = [(10, 1), (16, 1), (20, 1)]
SHAPES += [(20, 2), (20, 4), (40, 2), (40, 4), (40, 8), (60, 3), (60, 6), (60, 12)]


class Model:
    def __init__(self, hashes, shape, random):
        self.n, self.function, single, several = HASHES[hashes]
        self.height, self.layers = shape
        place = SHAPES.index(shape)
        self.type = single + place if self.layers == 1 else several + place - 3
        family, bits = hashes.split("_")
        self.name = f"XMSS-{family}_{self.height}_{bits}"
        if self.layers > 1:
            self.name = f"XMSSMT-{family}_{self.height}/{self.layers}_{bits}"
        self.random, self.seed = random, random.randbytes(self.n)

    def hash(self, number, *parts):
        state = hashlib.new(self.function, number.to_bytes(4 if self.n == 24 else self.n))
        state.update(b"".join(parts))
        return state.digest(self.n) if "shake" in self.function else state.digest()[: self.n]

    def keyed(self, number, address, *nodes):
        """F or H."""
        key, *masks = (
            self.hash(3, self.seed, struct.pack(">IQ5I", *address, turn))
            for turn in range(len(nodes) + 1)
        )
        masked = (int.from_bytes(a) ^ int.from_bytes(b) for a, b in zip(nodes, masks, strict=True))
        return self.hash(number, key, *(each.to_bytes(self.n) for each in masked))

    def tree(self, layer, tree, leaf):
        """Each chain's values, the path, and the root."""
        chains = [[self.random.randbytes(self.n)] for _ in range(2 * self.n + 3)]
        for number, chain in enumerate(chains):
            for step in range(15):
                chain.append(self.keyed(0, (layer, tree, 0, leaf, number, step), chain[-1]))
        nodes, level = [chain[-1] for chain in chains], 0
        while len(nodes) > 1:
            pairs = enumerate(zip(nodes[::2], nodes[1::2], strict=False))
            joined = [self.keyed(1, (layer, tree, 1, leaf, level, i), *pair) for i, pair in pairs]
            nodes, level = joined + nodes[2 * len(joined) :], level + 1
        node = nodes[0]
        path = [self.random.randbytes(self.n) for _ in range(self.height // self.layers)]
        for level, other in enumerate(path):
            pair = (other, node) if leaf >> level & 1 else (node, other)
            node = self.keyed(1, (layer, tree, 2, 0, level, leaf >> level + 1), *pair)
        return chains, b"".join(path), node

    def sign(self, index, message):
        """Returns a public key and its signature."""
        each = self.height // self.layers
        trees = [
            self.tree(layer, index >> each * (layer + 1), (index >> each * layer) % 2**each)
            for layer in range(self.layers)
        ]
        root, randomizer = trees[-1][2], self.random.randbytes(self.n)
        signature = index.to_bytes(4 if self.layers == 1 else (self.height + 7) // 8) + randomizer
        signed = self.hash(2, randomizer, root, index.to_bytes(self.n), message)
        for chains, path, top in trees:
            digits = [int(digit, 16) for digit in signed.hex()]
            digits += [int(digit, 16) for digit in f"{sum(15 - d for d in digits):03x}"]
            signature += b"".join(chain[d] for chain, d in zip(chains, digits, strict=True)) + path
            signed = top
        return self.type.to_bytes(4) + root + self.seed, signature
