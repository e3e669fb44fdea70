# SPDX-License-Identifier: MIT
"""The report as one page, with no script and nothing to fetch."""

from collections.abc import Iterable
from html import escape
from itertools import groupby

from .confine import Json
from .report import CRITICAL, KINDS, kind_of

_CELL, _MARGIN = 12, 150
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; margin: 2rem auto;
  max-width: 72rem; padding: 0 1rem; overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #d8dde3; padding: .3rem .6rem; text-align: left;
  vertical-align: top }
th { overflow-wrap: normal }
thead th { position: sticky; top: 0; background: #f3f5f7 }
.number { text-align: right; font-variant-numeric: tabular-nums; overflow-wrap: normal }
.warning { background: #fff6dd; border-left: 4px solid #c98a00; padding: .4rem .8rem;
  margin: .4rem 0 }
.words { overflow-wrap: normal }
.line { white-space: nowrap }
.name { min-width: 14rem }
.wide { overflow: auto }
section { content-visibility: auto; contain-intrinsic-size: auto 30rem; margin-top: 2.5rem }
a { color: #0b5cad }
b { color: #a3210f; font-weight: 600 }
svg { font: 10px ui-monospace, monospace }
"""
_COLUMNS = {
    "program": "name",
    "layers": "line",
    "calls": "number",
    "next, on average": "number",
    "under seccomp": "number",
    "critical calls added": "number",
    "kinds added": "words",
    "complete": "words",
}
_LEGEND = (
    "A filled square means that the call of its column may follow the call of its row. Calls are "
    "grouped by kind. The kernel enforces a finer machine, which knows each call's site."
)


def _names(syscalls: list[str]) -> str:
    return " ".join(f"<b>{escape(n)}</b>" if n in CRITICAL else escape(n) for n in syscalls)


def _machine(program: Json) -> str:
    """A matrix. With boxes and arrows, a real program is one knot."""
    columns = sorted(program["transitions"], key=lambda name: (KINDS.index(kind_of(name)), name))
    rows = {"(start)": program["start"], "(signal)": program["handler_start"]}
    rows |= {name: program["transitions"][name] for name in columns}
    width, height = (_CELL * count for count in (len(columns), len(rows)))

    def label(name: str, place: str) -> str:
        colour = "#a3210f" if name in CRITICAL else "#1b1f24"
        return f'<text {place} fill="{colour}">{escape(name)}</text>'

    parts = []
    for row, (name, following) in enumerate(rows.items()):
        y, x = row * _CELL, 0
        runs = ""
        for is_allowed, run in groupby(column in following for column in columns):
            length = _CELL * len(list(run))
            runs += f"M{x} {y}h{length}v{_CELL}h-{length}z" * is_allowed
            x += length
        title = f"<title>after {escape(name)}: {len(following)} calls</title>"
        parts.append(f'<path d="{runs}" fill="#2f6fb3">{title}</path>')
        parts.append(label(name, f'x="-4" y="{y + 9}" text-anchor="end"'))
    for column, name in enumerate(columns):
        place = f"translate({column * _CELL + 9} -4)rotate(-90)"
        parts.append(label(name, f'transform="{place}"'))

    def grid(lines: list[int], stroke: str) -> str:
        path = "".join(f"M{n * _CELL} 0V{height}M0 {(n + 2) * _CELL}H{width}" for n in lines)
        return f'<path d="{path}" stroke="{stroke}" fill="none"/>'

    kinds = ["", *map(kind_of, columns), ""]
    parts.append(
        grid([*range(len(columns))], "#dfe6ee") + f'<path d="M0 {_CELL}H{width}" stroke="#dfe6ee"/>'
    )
    parts.append(grid([n for n in range(len(columns) + 1) if kinds[n] != kinds[n + 1]], "#1b1f24"))
    size = (width + _MARGIN + 1, height + _MARGIN + 1)
    return (
        f'<p>{_LEGEND}</p><div class="wide"><svg role="img" aria-label="The state machine" '
        f'width="{size[0]}" height="{size[1]}" viewBox="-{_MARGIN} -{_MARGIN} {size[0]} {size[1]}">'
        f"{''.join(parts)}</svg></div>"
    )


def _layers(program: Json) -> str:
    return escape(" ".join(n + " (logs)" * (n in program["log_layers"]) for n in program["layers"]))


def _warnings(texts: list[str]) -> str:
    return "".join(f'<p class="warning">{escape(text)}</p>' for text in texts)


def _row(number: int, program: Json) -> str:
    wider = program["inheritance"]
    cells = (
        f'<a href="#p{number}">{escape(program["path"])}</a>',
        _layers(program),
        len(program["syscalls"]),
        program.get("mean_next", ""),
        f"{wider['syscalls']}&nbsp;(+{wider['percent']:.0f}%)",
        len(wider["critical"]),
        " ".join(wider["kinds"]),
        "yes" if program["complete"] else "<b>no</b>",
    )
    return _table_row("td", cells)


def _table_row(tag: str, cells: Iterable[object]) -> str:
    pairs = zip(_COLUMNS.values(), cells, strict=True)
    return "<tr>" + "".join(f'<{tag} class="{kind}">{cell}</{tag}>' for kind, cell in pairs)


def _section(number: int, program: Json) -> str:
    wider, by_kind = program["inheritance"], ""
    for kind in KINDS:
        cells = [
            [n for n in names if kind_of(n) == kind]
            for names in (program["syscalls"], wider["added"])
        ]
        if any(cells):
            by_kind += f"<tr><th>{kind}</th>{''.join(f'<td>{_names(c)}</td>' for c in cells)}</tr>"
    facts = [f"Layers: {_layers(program)}", f"package: {escape(program['package'] or 'none')}"]
    facts += [f"{program['sites']} system call instructions"] if "sites" in program else []
    if classes := program.get("cfi", {}).get("classes"):
        facts.append(
            f"{len(classes)} classes of call targets, the largest with {classes[0]['targets']}"
        )
    return (
        f'<section id="p{number}"><h2>{escape(program["path"])}</h2><p>{"; ".join(facts)}.</p>'
        f"{_warnings(program['warnings'])}<table><tr><th>kind</th><th>allowed</th>"
        f"<th>seccomp would add, for {wider['descendants']} programs that it may start</th></tr>"
        f"{by_kind}</table>{_machine(program) if 'transitions' in program else ''}</section>"
    )


def _sources(sources: list[Json]) -> str:
    rows = ((s["name"], s["package"] or "", s["revision"]) for s in sources)
    cells = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return (
        f"<details><summary>Made from {len(sources)} sources</summary><table><thead><tr>"
        f"<th>name</th><th>Debian's source package</th><th>revision</th></thead>{cells}"
        "</table></details>"
    )


def render_page(report: Json) -> str:
    programs = list(enumerate(report["programs"]))
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Sysweir image report</title><style>{_STYLE}</style>
<h1>Sysweir image report</h1>
<p>{len(programs)} programs for {escape(report["arch"])}, each confined and signed.
Here a program has only its own system calls. Under seccomp it would also need those of every
program that it may start, which is all of them where its code does not name them.
<b>Critical</b> calls are those that exploits use.</p>
{_warnings(report["warnings"])}
{_sources(report["sources"])}
<div class="wide"><table><thead>{_table_row("th", _COLUMNS)}</thead>
{"".join(_row(*program) for program in programs)}</table></div>
{"".join(_section(*program) for program in programs)}
</html>
"""
