import { SECOND } from "../format.js";

const ATTENTION = 6 * SECOND;
let lastActive = Number.NEGATIVE_INFINITY;

for (const event of ["pointermove", "pointerdown", "keydown", "wheel"]) {
  addEventListener(event, () => (lastActive = performance.now()), { passive: true });
}

/** Whether a change of the page would move something that is being read, or is about to be clicked. */
export function isReading() {
  const isSelecting = getSelection()?.type === "Range";
  return scrollY > 0 || isSelecting || performance.now() - lastActive < ATTENTION;
}
