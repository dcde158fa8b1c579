import { forEachLine } from './io.js';
import { add, finish } from './user-windows.js';

let isHeader = true;

// This is not a CSV parser. It is right only because the one quoted column comes last.
forEachLine((line) => {
  const cells = line.split(',');
  if (isHeader) isHeader = false;
  else add(Number(cells[0]), Number(cells[1]), Number(cells[3]));
});
finish();
