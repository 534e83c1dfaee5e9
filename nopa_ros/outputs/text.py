"""A graph in words."""

from collections import defaultdict

from nopa_ros.core.graph import SceneGraph


def printable(text: str) -> str:
    """One line with no control characters, for a terminal or a prompt."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def describe(graph: SceneGraph) -> str:
    """One line for each object, with its relations."""
    names = {item.id: f"{printable(item.label)} #{item.id}" for item in graph.objects}
    relations = defaultdict(list)
    for edge in graph.relations:
        relations[edge.subject].append(f"; {printable(edge.predicate)} {names[edge.object]}")
    lines = [f"{len(names)} objects in the frame {graph.frame_id!r}. Positions (x, y, z) and sizes are in metres."]
    for item in sorted(graph.objects, key=lambda item: (item.label, item.id)):
        position, size = ", ".join(f"{x:.2f}" for x in item.centroid), "x".join(f"{x:.2f}" for x in item.box.size)
        lines.append(f"{names[item.id]} at ({position}), size {size}{''.join(relations[item.id])}")
    return "\n".join(lines) + "\n"
