"""GIMPS's files, made and read with nothing but gmpy2 and the published formats. Nothing here uses scops."""

import contextlib
import hashlib
import json
import struct
import time
import zlib

import gmpy2

AID, OTHER_AID = "0123456789ABCDEF0123456789ABCDEF", "FEDCBA9876543210FEDCBA9876543210"


def chain(exponent, length, first=3, subtract=0):
    modulus, values = gmpy2.bit_mask(exponent), [gmpy2.mpz(first)]
    for _ in range(length):
        values.append((values[-1] ** 2 - subtract) % modulus)
    return values


def packed(value, exponent):
    return int(value).to_bytes((exponent + 7) // 8, "little")


def words(value, exponent):
    return int(value).to_bytes((exponent + 31) // 32 * 4, "little")


def with_crc(value, exponent):
    return struct.pack("<I", zlib.crc32(words(value, exponent))) + words(value, exponent)


def spans(exponent, power):
    found = [exponent]
    for _ in range(power):
        found.append((found[-1] + 1) // 2)
    return found


def points(exponent, power):
    sums = {0}
    for span in spans(exponent, power)[1:]:
        sums |= {total + span for total in sums}
    return sums - {0}


def proof(exponent, power, factors=()):
    x, s, modulus = chain(exponent, exponent), spans(exponent, power), gmpy2.bit_mask(exponent)
    body, weights = [packed(x[exponent], exponent)], []
    digest = hashlib.sha3_256(body[0]).digest()

    def tree(level, offset):
        if level == len(weights):
            return x[offset + s[level + 1]]
        return pow(tree(level + 1, offset), weights[level], modulus) * tree(level + 1, offset + s[level + 1]) % modulus

    for _ in range(power):
        body.append(packed(tree(0, 0), exponent))
        digest = hashlib.sha3_256(digest + body[-1]).digest()
        weights.append(int.from_bytes(digest[:8], "little"))
    number = "/".join(map(str, (exponent, *factors)))
    return f"PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER={power}\nNUMBER=M{number}\n".encode() + b"".join(body)


def cert_hash(exponent, first, squarings):
    return hashlib.sha3_256(packed(chain(exponent, squarings, first)[-1], exponent)).digest()[::-1].hex()


def prpll_prp(exponent, k, block=1000, version=13, errors=0, wrong=False):
    x, product = chain(exponent, k), 1
    for value in x[:k:block]:
        product = product * value % gmpy2.bit_mask(exponent)
    product, res64 = product + wrong, f"{int(x[k]) % 2**64:016x}"
    body = words(product, exponent)
    if version == 13:
        header = f"OWL PRP 13 N=1*2^{exponent}-1 k={k} block={block} res64={res64} err={errors} time=1.500000\n"
        return header.encode() + with_crc(product, exponent)
    ending = {12: f" {errors} {zlib.crc32(body)}", 10: f" {errors}", 9: ""}[version]
    return f"OWL PRP {version} {exponent} {k} {block} {res64}{ending}\n".encode() + body


def prpll_ll(exponent, k, version="13", value=None):
    value = chain(exponent, k, 4, 2)[k] if value is None else value
    body = words(value, exponent)
    if version == "13":
        return f"OWL LL 13 N=1*2^{exponent}-1 k={k} time=1.500000\n".encode() + with_crc(value, exponent)
    if version == "crc":
        return f"OWL LL 1 E={exponent} k={k} CRC={zlib.crc32(body)}\n".encode() + body
    digest = hashlib.blake2b(struct.pack("<II", exponent, k) + body, digest_size=8).digest()
    return f"OWL LL 1 {exponent} {k} 0 {digest[::-1].hex()}\n".encode() + body


def cudalucas(exponent, k, shift):
    shifted = (chain(exponent, k, 4, 2)[k] << shift) % gmpy2.bit_mask(exponent)
    content = words(shifted, exponent) + struct.pack("<9I", exponent, 256, k + 1, shift, 7, 0, 0, 0, 0)
    return content + struct.pack("<I", crc_highest_bit_first(content))


def mfaktc(exponent, low, high, last, factors=(), classes=4620, version="0.24", milliseconds=" 5400"):
    listed = ",".join(str(factor) if version == "0.24" else f'"{factor}"' for factor in factors) or "0"
    body = f"M{exponent} {low} {high} {classes} {version}: {last} {len(factors)} {listed}{milliseconds}".encode()
    return body + b" %08X" % (zlib.crc32(body) if version == "0.24" else crc_highest_bit_first(body))


def tf_checksum(result):
    program, system = result["program"], result["os"]
    text = f"{result['exponent']};TF;{','.join(result.get('factors', []))};;{result['bitlo']};{result['bithi']};"
    text += f"{result['rangecomplete']:d};;;{program['name']};{program['version']};{program.get('kernel', '')};"
    text += f"{program.get('details', '')};{system['os']};{system['architecture']};{result['timestamp']}"
    return f"{zlib.crc32(text.encode()):08X}"


def small_factors(exponent, low, high):
    """The proper prime factors of 2^exponent - 1 between 2^low and 2^high, by trying every 2kp + 1."""
    candidates = range(2 * exponent + 1, min(2**high, 2 ** min(exponent, 99) - 1), 2 * exponent)
    return [f for f in candidates if f > 2**low and gmpy2.powmod(2, exponent, f) == 1 and gmpy2.is_prime(f)]


def crc_highest_bit_first(data):
    crc = 0
    for byte in data:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1) ^ (0x104C11DB7 if crc >> 31 else 0)
    return crc


def put(folder, name, content):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    data = content if isinstance(content, bytes) else "".join(f"{line}\n" for line in content).encode()
    patiently(lambda: path.write_bytes(data))
    return path


def patiently(change):
    """Windows refuses to change a file at a moment when scops is looking at it."""
    for _ in range(1000):
        with contextlib.suppress(PermissionError):
            return change()
        time.sleep(0.01)
    return change()


def lines(path):
    return path.read_text("utf-8").splitlines() if path.exists() else []


def results(folder, name="results.txt"):
    return [json.loads(line) for line in lines(folder / name)]


def snapshot(folder):
    """Empty files are not opened, because Windows lets nobody read a lock file that is held."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() if path.stat().st_size else b"" for name, path in files.items()}
