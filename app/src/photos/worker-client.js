// Remote calls to Web Workers, through Comlink.

import { wrap } from "comlink";

/**
 * Start the module worker at `url`.
 *
 * @returns {{ invoke: Function, terminate: Function }} `invoke(remoteCall)` passes the worker's
 *   proxy to `remoteCall`, and rejects instead of hanging if the worker fails to load.
 */
export function startWorker(url) {
  const worker = new Worker(url, { type: "module" });
  const workerFailure = new Promise((_, reject) => worker.addEventListener("error", reject));
  workerFailure.catch(console.warn);
  const remote = wrap(worker);
  return {
    invoke: (remoteCall) => Promise.race([remoteCall(remote), workerFailure]),
    terminate: () => worker.terminate(),
  };
}
