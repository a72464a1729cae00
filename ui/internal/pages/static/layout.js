// Places a topology's components in columns, from the spouts on the left.

export const box = { width: 184, height: 92 };
const gap = { x: 84, y: 26 };
const laneHeight = 14;

// The components come in the order in which tuples reach them, so an edge from a later one closes a cycle.
export function layout(components) {
  const nodes = new Map(), edges = [];
  for (const c of components) {
    const above = (c.from ?? []).map((input) => nodes.get(input.component)).filter(Boolean);
    nodes.set(c.id, { rank: Math.max(-1, ...above.map((n) => n.rank)) + 1, height: box.height, above: [] });
  }
  const ranks = [];
  for (const node of nodes.values()) (ranks[node.rank] ??= []).push(node);
  // A rank that is much taller than the window is folded into several columns.
  const rows = Math.max(8, Math.ceil(Math.sqrt(nodes.size)));
  const folded = ranks.some((rank) => rank.length > rows);

  for (const c of components) {
    for (const source of new Set((c.from ?? []).map((input) => input.component))) {
      const from = nodes.get(source), to = nodes.get(c.id);
      if (!from) continue;
      // An edge that skips a column gets a lane of its own through it.
      const lanes = [];
      for (let rank = from.rank + 1; rank < to.rank && !folded; rank++) {
        lanes.push({ height: laneHeight, above: [lanes.at(-1) ?? from] });
        ranks[rank].push(lanes.at(-1));
      }
      if (from.rank < to.rank) to.above.push(lanes.at(-1) ?? from);
      edges.push({ source, target: c.id, from, to, lanes });
    }
  }
  const width = place(ranks, folded ? rows : Infinity);
  const all = ranks.flat();
  const top = Math.min(0, ...all.map((n) => n.y - n.height / 2)), bottom = Math.max(0, ...all.map((n) => n.y + n.height / 2));
  edges.forEach((edge) => Object.assign(edge, edge.from.rank < edge.to.rank ? forward(edge) : backward(edge, bottom)));
  const cycles = edges.some((edge) => edge.from.rank >= edge.to.rank);
  return { nodes, edges, bounds: { x: 0, y: top, width, height: bottom - top + (cycles ? 2 * gap.y : 0) } };
}

// place puts each node near the mean height of those that feed it, and returns the whole width.
function place(ranks, rows) {
  let x = 0;
  for (const rank of ranks) {
    rank.forEach((n) => (n.y = n.above.reduce((sum, a) => sum + a.y, 0) / (n.above.length || 1)));
    rank.sort((a, b) => a.y - b.y);
    const each = Math.ceil(rank.length / Math.max(Math.ceil(rank.length / rows), 1));
    for (let i = 0; i < rank.length; i += each, x += box.width + gap.x) stack(rank.slice(i, i + each), x, rank.length > rows);
  }
  return x - gap.x;
}

function stack(column, x, packed) {
  let floor = -Infinity, pushed = 0;
  for (const n of column) {
    const wanted = packed ? 0 : n.y;
    n.x = x;
    n.y = Math.max(wanted, floor + n.height / 2);
    floor = n.y + n.height / 2 + gap.y;
    pushed += n.y - wanted;
  }
  column.forEach((n) => (n.y -= pushed / column.length));
}

function forward({ from, to, lanes }) {
  let x = from.x + box.width, y = from.y, path = `M${x} ${y}`, label;
  for (const next of [...lanes, to]) {
    const middle = (x + next.x) / 2;
    path += `C${middle} ${y} ${middle} ${next.y} ${next.x} ${next.y}`;
    label ??= { x: middle, y: (y + next.y) / 2 };
    [x, y] = [next.x + box.width, next.y];
    if (next !== to) path += `H${x}`;
  }
  return { path, label };
}

function backward({ from, to }, bottom) {
  const start = from.x + box.width, y = bottom + 1.4 * gap.y, bend = gap.x / 2;
  const path = `M${start} ${from.y + 20}C${start + bend} ${from.y + 20} ${start + bend} ${y} ${start} ${y}H${to.x}C${to.x - bend} ${y} ${to.x - bend} ${to.y + 20} ${to.x} ${to.y + 20}`;
  return { path, label: { x: (start + to.x) / 2, y } };
}
