"""The canonical numbering of one connected graph with coloured edges.

Colour refinement splits the vertices into cells. Where cells remain, each vertex of one cell is
singled out in turn, and the numbering with the least edge list wins. Automorphisms found on the
way prune the search.

This module uses only lists and integers below 2**63, so that the same code runs as Python for one
graph and under Numba for a large enumeration, with the same result. Users' files hold that result
as column names: a change to any choice made here renames their columns.
"""

Arc = tuple[int, int, int]
"""Source vertex, target vertex and colour."""


def canonical_arcs(arcs: list[Arc], size: int, symmetric: bool) -> list[Arc]:
    """Renumber the vertices 0..size-1 so that isomorphic graphs give the same sorted list.

    With `symmetric`, directions are first replaced by ones that depend on the undirected graph.
    """
    if symmetric:
        rank = _best_numbering(arcs + [(t, s, colour) for s, t, colour in arcs], size)
        arcs = [(min(rank[s], rank[t]), max(rank[s], rank[t]), colour) for s, t, colour in arcs]
    ranked = _renumbered(arcs, _best_numbering(arcs, size))
    return _renumbered(ranked, _reading_order(ranked, size))


def read_from(root: int, arcs: list[Arc], size: int) -> list[Arc]:
    """A canonical graph renumbered so that `root` is 0 and the rest follow the arrows from it."""
    root_first = [arc for arc in arcs if arc[0] == root] + [arc for arc in arcs if arc[0] != root]
    return _renumbered(arcs, _reading_order(root_first, size))


def _renumbered(arcs: list[Arc], number: list[int]) -> list[Arc]:
    result = [(number[source], number[target], colour) for source, target, colour in arcs]
    result.sort()
    return result


def _reading_order(arcs: list[Arc], size: int) -> list[int]:
    """Number vertices breadth first along the arrows, so that a cycle reads ij,jk,ki."""
    first_arc = [len(arcs)] * size
    for position in range(len(arcs) - 1, -1, -1):
        first_arc[arcs[position][0]] = position
    number = [-1] * size
    queue = [0] * size
    head = tail = 0
    for root, _, _ in arcs:
        if number[root] < 0:
            number[root], queue[tail] = tail, root
            tail += 1
        while head < tail:
            position = first_arc[queue[head]]
            while position < len(arcs) and arcs[position][0] == queue[head]:
                target = arcs[position][1]
                if number[target] < 0:
                    number[target], queue[tail] = tail, target
                    tail += 1
                position += 1
            head += 1
    return number


def _split(keys: list[int], cells: list[int]) -> int:
    """Set each vertex's cell to the number of smaller keys, and count the cells."""
    size = len(keys)
    ordered = [keys[vertex] * size + vertex for vertex in range(size)]
    ordered.sort()
    count, start, previous = 0, 0, -1
    for position in range(size):
        key, vertex = divmod(ordered[position], size)
        if key != previous:
            count, start, previous = count + 1, position, key
        cells[vertex] = start
    return count


def _scramble(cell: int, colour: int) -> int:
    mixed = (cell * 1103515245 + colour * 214013069 + 625341585) & 0x7FFFFFFF
    return (mixed * (mixed ^ (mixed >> 11)) >> 13) & 0xFFFFFF


def _refine(arcs: list[Arc], keys: list[int]) -> list[int]:
    """Split by `keys`, then by neighbours until stable. A hash collision only splits less."""
    cells = [0] * len(keys)
    before, count = 0, _split(keys, cells)
    while before < count < len(cells):
        keys = [cell << 40 for cell in cells]
        for source, target, colour in arcs:
            keys[source] += _scramble(cells[target], 2 * colour)
            keys[target] += _scramble(cells[source], 2 * colour + 1)
        before, count = count, _split(keys, cells)
    return cells


def _first_shared_cell(cells: list[int]) -> list[int]:
    sizes = [0] * len(cells)
    for cell in cells:
        sizes[cell] += 1
    first = 0
    while first < len(cells) and sizes[first] == 1:
        first += 1
    return [vertex for vertex in range(len(cells)) if cells[vertex] == first]


def _interchangeable(arcs: list[Arc], members: list[int], size: int) -> bool:
    """Whether every permutation of `members` is an automorphism: a swap and a cycle decide."""
    moved = list(range(size))
    unmoved = _renumbered(arcs, moved)
    moved[members[0]], moved[members[1]] = members[1], members[0]
    if _renumbered(arcs, moved) != unmoved:
        return False
    for position in range(len(members)):
        moved[members[position - 1]] = members[position]
    return len(members) == 2 or _renumbered(arcs, moved) == unmoved


def _single_out(arcs: list[Arc], cells: list[int], chosen: list[int]) -> list[int]:
    """Put the chosen members of a cell first in it, each alone, and refine."""
    keys = [(cell + 1) * len(chosen) + cell for cell in cells]
    for position in range(len(chosen)):
        keys[chosen[position]] -= len(chosen) - position
    return _refine(arcs, keys)


def _settle(arcs: list[Arc], cells: list[int]) -> tuple[list[int], list[int]]:
    """Make the choices that cannot matter. Returns the cells and the one to branch on, if any."""
    members = _first_shared_cell(cells)
    while len(members) > 0 and _interchangeable(arcs, members, len(cells)):
        cells = _single_out(arcs, cells, members)
        members = _first_shared_cell(cells)
    return cells, members


def _least_in_orbit(vertex: int, cells: list[int], automorphisms: list[list[int]]) -> bool:
    """Whether no known automorphism that keeps `cells` leads from `vertex` to a lower one."""
    keeping = [moved for moved in automorphisms if [cells[image] for image in moved] == cells]
    orbit = [vertex]
    position = 0
    while position < len(orbit):
        for moved in keeping:
            image = moved[orbit[position]]
            if image < vertex:
                return False
            if image not in orbit:
                orbit.append(image)
        position += 1
    return True


def _precedes(first: list[Arc], second: list[Arc]) -> bool:
    for position in range(len(first)):
        if first[position] != second[position]:
            return first[position] < second[position]
    return False


def _best_numbering(arcs: list[Arc], size: int) -> list[int]:
    # Few incoming and many outgoing edges come first, which is where a formula is read from.
    keys = [len(arcs)] * size
    for source, target, _ in arcs:
        if source != target:
            keys[source] -= 1
            keys[target] += len(arcs) + 1
    cells, members = _settle(arcs, _refine(arcs, keys))
    return _search(arcs, cells, members) if len(members) > 0 else cells


def _search(arcs: list[Arc], cells: list[int], members: list[int]) -> list[int]:
    """Try the inequivalent ways to make every cell a single vertex, depth first."""
    size = len(cells)
    stack, path = [(cells, members)], [-1]
    automorphisms = [list(range(size))]
    leaves = [(arcs, cells, path)][:0]  # Empty, with a type that Numba can read.
    best = 0
    while len(stack) > 0:
        cells, members = stack[-1]
        path[-1] += 1
        depth = len(stack)
        if path[-1] == len(members):
            depth -= 1
        elif path[-1] == 0 or _least_in_orbit(members[path[-1]], cells, automorphisms):
            cells, members = _settle(arcs, _single_out(arcs, cells, [members[path[-1]]]))
            if len(members) > 0:
                stack.append((cells, members))
                path.append(-1)
                continue
            form = _renumbered(arcs, cells)
            twin = 0
            while twin < len(leaves) and leaves[twin][0] != form:
                twin += 1
            if twin == len(leaves):
                leaves.append((form, cells, path.copy()))
                best = twin if _precedes(form, leaves[best][0]) else best
                continue
            # The branch where the two paths part repeats one that is finished: leave it.
            _, twin_cells, twin_path = leaves[twin]
            vertex_at = [0] * size
            for vertex in range(size):
                vertex_at[twin_cells[vertex]] = vertex
            automorphisms.append([vertex_at[cell] for cell in cells])
            depth = 1
            while path[depth - 1] == twin_path[depth - 1]:
                depth += 1
        while len(stack) > depth:
            stack.pop()
            path.pop()
    return leaves[best][1]
