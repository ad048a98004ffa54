// A plain script, run before the first paint, so that a chosen theme never flashes the other.
try {
  const stored = localStorage.getItem("orca:preferences:theme");
  if (stored) document.documentElement.dataset.theme = JSON.parse(stored).value;
} catch {
  // The system's theme applies.
}
