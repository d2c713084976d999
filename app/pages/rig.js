// What the lab's pages share.

export function place(shape, attributes) {
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

export const shape = (tag, attributes) => place(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

/** Where a pointer is, in the coordinates of an <svg>. */
export function pointer(svg, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  return [x, y];
}

export const delayText = (delay_s) =>
  delay_s == null ? "camera delay not yet measured" : `camera delay ${Math.round(delay_s * 1000)} ms`;
