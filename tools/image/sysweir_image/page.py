# SPDX-License-Identifier: MIT
"""The report as one page, with no script and nothing to fetch."""

from collections.abc import Iterable
from html import escape
from itertools import groupby

from .confine import Json
from .report import CRITICAL, KINDS, kind_of
from .spec import ANY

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
.bar { width: 40%; min-width: 10rem; white-space: nowrap }
.bar span { display: inline-block; height: .9rem; vertical-align: middle; background: #2f6fb3 }
.bar .critical { background: #a3210f }
.wide { overflow: auto }
section { content-visibility: auto; contain-intrinsic-size: auto 30rem; margin-top: 2.5rem }
a { color: #0b5cad }
b { color: #a3210f; font-weight: 600 }
svg { font: 10px ui-monospace, monospace }
"""
#: Each column, with its class.
_SERVICES = {
    "service": "line",
    "runs as": "line",
    "powers": "words",
    "sockets": "words",
    "may start": "name",
}
_PROGRAMS = {
    "program": "name",
    "layers": "line",
    "powers": "words",
    "calls": "number",
    "next, on average": "number",
    "complete": "words",
}
_SECCOMP = {
    "program": "name",
    "calls": "number",
    "under seccomp": "number",
    "critical calls added": "number",
    "kinds added": "words",
}
_PHASES = {
    "phase": "number",
    "what a thread can still call": "bar",
    "calls": "number",
    "critical": "number",
    "powers that are gone": "words",
}
_NARROWING = (
    "A thread starts in phase 0. Once its calls show that some code is behind it for good, it "
    "moves to a later phase and cannot come back. <code>SysweirPhase:</code> in its "
    "<code>/proc/PID/status</code> says which."
)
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


def _words(names: Iterable[str], otherwise: str = "none") -> str:
    return " ".join(f'<span class="line">{escape(name)}</span>' for name in names) or otherwise


def _table(columns: dict[str, str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        pairs = zip(columns.values(), cells, strict=True)
        return "<tr>" + "".join(f'<{tag} class="{kind}">{cell}</{tag}>' for kind, cell in pairs)

    body = "".join(line("td", cells) for cells in rows)
    return f'<div class="wide"><table><thead>{line("th", columns)}</thead>{body}</table></div>'


def _starts(service: Json, links: dict[str, str]) -> str:
    if "exec" not in service["powers"]:
        return "nothing"
    if service["runs"] == ANY:
        return "<b>any program</b>"
    shell = " <b>(a shell in effect)</b>"
    return "<br>".join(
        ("itself" if path == service["program"] else links.get(path, escape(path)))
        + shell * (path in service["shells"])
        for path in dict.fromkeys([service["program"], *service["runs"], *service["shells"]])
    )


def _service_row(service: Json, program: Json, links: dict[str, str]) -> tuple[object, ...]:
    families, user = service["socket_families"], escape(service["user"])
    only_logs = set(program["layers"]) == set(program["log_layers"])
    return (
        f"{escape(service['name'])}<br>{links[program['path']]}",
        f"<b>{user}</b>" if user == "root" else user,
        _words(service["powers"])
        + "<br><b>not enforced: its layers only log</b>" * only_logs
        + f"<br>denied: {_words(service['deny'])}" * bool(service["deny"]),
        "<b>any family</b>" if families is None else _words(families),
        _starts(service, links),
    )


def _narrowing(service: Json, program: Json) -> str:
    """A bar for each phase, as long as all that a thread in it can still call."""
    phases = program.get("phases", ())
    if len(phases) < 2:
        return ""
    rows = []
    for number, phase in enumerate(phases):
        critical = len(CRITICAL.intersection(phase["syscalls"]))
        parts = {"critical": critical, "other": len(phase["syscalls"]) - critical}
        most = len(phases[0]["syscalls"])
        bar = "".join(
            f'<span class="{kind}" style="width:{count / most:.1%}"></span>'
            for kind, count in parts.items()
        )
        lost = (power for power in service["powers"] if power not in phase["powers"])
        rows.append((number, bar, len(phase["syscalls"]), critical, _words(lost, "")))
    return f"<h3>{escape(service['name'])}</h3>{_table(_PHASES, rows)}"


def _services(services: list[Json], programs: list[Json], links: dict[str, str]) -> str:
    if not services:
        return ""
    by_path = {program["path"]: program for program in programs}
    pairs = [(service, by_path[service["executable"]]) for service in services]
    narrowing = "".join(_narrowing(*pair) for pair in pairs)
    return (
        "<h2>Services</h2><p>All that each can do, even when it is hijacked. A program that it "
        "starts has that program's own powers, less what the service denies.</p>"
        + _table(_SERVICES, (_service_row(*pair, links) for pair in pairs))
        + f"<h2>How the services narrow</h2><p>{_NARROWING}</p>{narrowing}" * bool(narrowing)
    )


def _program_row(program: Json, link: str) -> tuple[object, ...]:
    return (
        link,
        _layers(program),
        _words(program["powers"]),
        len(program["syscalls"]),
        program.get("mean_next", ""),
        "yes" if program["complete"] else "<b>no</b>",
    )


def _seccomp_row(program: Json, link: str) -> tuple[object, ...]:
    wider = program["inheritance"]
    return (
        link,
        len(program["syscalls"]),
        f"{wider['syscalls']}&nbsp;(+{wider['percent']:.0f}%)",
        len(wider["critical"]),
        " ".join(wider["kinds"]),
    )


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
    facts += [f"no {d['layer']}, because {escape(d['reason'])}" for d in program.get("dropped", ())]
    if classes := program.get("cfi", {}).get("classes"):
        facts.append(
            f"{len(classes)} classes of call targets, the largest with {classes[0]['targets']}"
        )
    return (
        f'<section id="p{number}"><h3>{escape(program["path"])}</h3><p>{"; ".join(facts)}.</p>'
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
    programs = report["programs"]
    links = {p["path"]: f'<a href="#p{n}">{escape(p["path"])}</a>' for n, p in enumerate(programs)}
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Sysweir image report</title><style>{_STYLE}</style>
<h1>Sysweir image report</h1>
<p>{len(programs)} programs for {escape(report["arch"])}, each confined and signed.</p>
{_warnings(report["warnings"])}
{_services(report["services"], programs, links)}
<h2>Programs</h2>
{_table(_PROGRAMS, (_program_row(p, links[p["path"]]) for p in programs))}
{_sources(report["sources"])}
<h2>Compared with seccomp</h2>
<p>Here a program has only its own system calls. Under seccomp it would also need those of every
program that it may start, which is all of them where its code does not name them.
<b>Critical</b> calls are those that exploits use.</p>
{_table(_SECCOMP, (_seccomp_row(p, links[p["path"]]) for p in programs))}
<h2>Each program's calls</h2>
{"".join(_section(*program) for program in enumerate(programs))}
</html>
"""
