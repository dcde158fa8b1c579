/** Makes an element. Children that are strings become text nodes, so nothing here is ever parsed as markup. */
export function element(tag, attributes, ...children) {
  const isSvg = ['svg', 'path', 'marker', 'polygon'].includes(tag);
  const node = isSvg ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const byId = (id) => document.getElementById(id);

export function bar(share) {
  const node = element('span', { class: 'bar' });
  node.style.setProperty('--share', `${Math.round(share * 100)}%`);
  return node;
}

const shown = new WeakMap();

/** Redraws only on a change, which keeps the reader's selection and scroll position. */
export function draw(parent, value, childrenOf) {
  const text = JSON.stringify(value);
  if (shown.get(parent) === text) return;
  shown.set(parent, text);
  parent.replaceChildren(...childrenOf(value));
}

export const compact = new Intl.NumberFormat('en-US', { notation: 'compact' }).format;
export const whole = new Intl.NumberFormat('en-US').format;
