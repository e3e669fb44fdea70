"""A file as text: lines of an offset and bytes, in hexadecimal, with zeroes left out."""

WIDTH = 48


def to_listing(contents):
    pieces = [(at, contents[at : at + WIDTH]) for at in range(0, len(contents), WIDTH)]
    kept = [piece for piece in pieces[:-1] if any(piece[1])] + pieces[-1:]
    return "".join(f"{at:05x} {piece.hex()}\n" for at, piece in kept)


def from_listing(text):
    contents = b""
    for at, piece in map(str.split, text.splitlines()):
        contents = contents.ljust(int(at, 16), b"\0") + bytes.fromhex(piece)
    return contents
