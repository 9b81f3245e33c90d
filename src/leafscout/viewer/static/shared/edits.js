// The queue of edits. Each is sent at once and in order, and its reply says how to undo it.

import { postJson } from "./api.js";
import { showMessage } from "./dom.js";

class EditQueue extends EventTarget {
  pendingCount = 0;
  sentCount = 0;
  #tail = Promise.resolve();
  #undoStack = [];
  #redoStack = [];

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  /**
   * Post `body` to `path`, and return whether it was stored. `onReply` gets the reply and whether
   * it is that of an undo or a redo.
   */
  send(path, body, onReply) {
    return this.#enqueue(async () => {
      await this.#post({ path, body, onReply }, this.#undoStack, false);
      this.#redoStack.length = 0;
    });
  }

  undo() {
    return this.#replay(this.#undoStack, this.#redoStack);
  }

  redo() {
    return this.#replay(this.#redoStack, this.#undoStack);
  }

  waitUntilIdle() {
    return this.#tail;
  }

  #replay(source, target) {
    return this.#enqueue(async () => {
      if (source.length) {
        await this.#post(source.pop(), target, true);
      }
    });
  }

  async #post(edit, inverseStack, isReplay) {
    const reply = await postJson(edit.path, edit.body);
    inverseStack.push({ ...edit, body: reply.inverse });
    if (!isReplay) {
      showMessage("");
    }
    await edit.onReply(reply, isReplay);
  }

  #enqueue(task) {
    this.sentCount += 1;
    this.#changePendingCount(1, false);
    this.#tail = this.#tail
      .then(task)
      .then(
        () => true,
        (error) => {
          showMessage(`That change was not saved. ${error.message}`);
          if (!error.isForUser) {
            reportError(error);
          }
          return false;
        },
      )
      .then((wasStored) => {
        this.#changePendingCount(-1, wasStored);
        return wasStored;
      });
    return this.#tail;
  }

  #changePendingCount(change, wasStored) {
    this.pendingCount += change;
    this.dispatchEvent(new CustomEvent("change", { detail: { wasStored } }));
  }
}

export const editQueue = new EditQueue();
