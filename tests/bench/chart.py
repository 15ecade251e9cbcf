"""The verdicts as an SVG chart: a bar for each, which reaches the line if its target is met."""

from xml.sax.saxutils import escape

WIDTH, MARGIN, TOP, ROW, BAR = 880, 16, 76, 22, 14
LEFT, UNIT, LONGEST = 340, 150, 2  # Bars start at LEFT, and a score of 1 is UNIT long.
REACHED, WANTED = 715, 728  # Where one column of text ends, and the next starts.
INK, FAINT, RULE, MET, MISSED = "#1f2328", "#59636e", "#d1d9e0", "#2166ac", "#e08214"


def text(x, y, words, anchor="start", fill=INK, more=""):
    return (
        f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{fill}"{more}>{escape(words)}</text>'
    )


def box(x, y, width, height, fill):
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{height}" fill="{fill}"/>'


def row(verdict, y):
    target, base = verdict.target, y + BAR - 3
    yield text(LEFT - 10, base, verdict.title, "end")
    yield text(WANTED, base, target.wanted, fill=FAINT)
    if verdict.lacks:
        yield text(LEFT + 6, base, "not measured", fill=FAINT)
        return
    length = min(target.score(verdict.value), LONGEST) * UNIT
    yield box(LEFT, y, length, BAR, MET if verdict.is_met else MISSED)
    yield text(REACHED, base, target.amount(verdict.value), "end")


def svg(verdicts):
    bottom = TOP + ROW * len(verdicts)
    height, heads = bottom + MARGIN, TOP - 12
    met = sum(not verdict.lacks and verdict.is_met for verdict in verdicts)
    title = f"Signalbox meets {met} of {len(verdicts)} targets"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">',
        f"<title>{title}</title>",
        box(0, 0, WIDTH, height, "#fff"),
        text(MARGIN, 26, title, more=' font-size="16" font-weight="bold"'),
        text(
            MARGIN,
            44,
            "Longer is better. Blue is met, and orange missed. Bars stop at twice as good.",
            fill=FAINT,
        ),
        text(LEFT + UNIT, heads, "the target", "middle"),
        text(LEFT + LONGEST * UNIT, heads, "twice as good", "end", FAINT),
        text(REACHED, heads, "reached", "end"),
        text(WANTED, heads, "target", fill=FAINT),
        *(box(LEFT + score * UNIT, TOP - 6, 1, bottom - TOP + 4, RULE) for score in (0, LONGEST)),
    ]
    for number, verdict in enumerate(verdicts):
        parts += row(verdict, TOP + ROW * number)
    parts += [box(LEFT + UNIT, TOP - 6, 1.5, bottom - TOP + 4, INK), "</svg>"]
    return "\n".join(parts) + "\n"
