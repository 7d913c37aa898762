// Node warns of a leak at a signal's eleventh listener, so all the calls that share one share one.
"use strict";

/** @type {WeakMap<AbortSignal, Set<() => void>>} */
const watched = new WeakMap();

/** Returns a function that undoes it. @param {AbortSignal} signal @param {() => void} action */
function onAbort(signal, action) {
  const actions = watched.get(signal) ?? new Set();
  if (actions.size === 0) signal.addEventListener("abort", runActions);
  watched.set(signal, actions.add(action));
  return () => {
    actions.delete(action);
    if (actions.size === 0) signal.removeEventListener("abort", runActions);
  };
}

/** @this {AbortSignal} */
function runActions() {
  watched.get(this)?.forEach((action) => action());
}

module.exports = { onAbort };
