// What the wall and the overlay share: names that follow faces, and stay within the picture.

/** Keeps one child of `parent` for each item, so that it can be clicked or focused while it changes. */
export function keyed(parent, items, keyOf, make) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const children = items.map((item) => {
    const key = String(keyOf(item));
    const child = old.get(key) ?? make(item);
    old.delete(key);
    child.dataset.key = key;
    return child;
  });
  for (const child of old.values()) child.remove();
  children.forEach((child, place) => {
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
  });
  return children.map((child, place) => [child, items[place]]);
}

/** Puts each [tag, box] under its box; or over it, where the picture ends or another tag is in the way. */
export function placeNames(area, tags) {
  const [width, height] = [area.clientWidth, area.clientHeight];
  const sizes = tags.map(([tag]) => [tag.offsetWidth + 1, tag.offsetHeight + 1]);
  const within = (value, most) => Math.max(0, Math.min(value, most));
  const placed = [];
  tags.forEach(([tag, [x, y, w, h]], index) => {
    const [wide, tall] = sizes[index];
    const left = within((x + w / 2) * width - wide / 2, width - wide);
    const [under, over] = [(y + h) * height + 3, y * height - tall - 3];
    const clashes = (top) => (other) =>
      left < other.left + other.wide && other.left < left + wide && top < other.top + other.tall && other.top < top + tall;
    const isFree = (top) => top >= 0 && top + tall <= height && !placed.some(clashes(top));
    const top = [under, over, under + tall + 1].find(isFree) ?? within(under, height - tall);
    placed.push({ left, top, wide, tall });
    Object.assign(tag.style, { left: `${left}px`, top: `${top}px` });
  });
}
