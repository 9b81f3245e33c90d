// The tools that correct a photo: brush, segment, split and join.

import { getJson } from "../shared/api.js";
import { createElement, createSwatch } from "../shared/dom.js";
import { TERMS } from "../shared/glossary.js";
import { createPath } from "../shared/stage.js";

const TOOLS = [
  {
    name: "pick",
    key: "V",
    title: "Pick",
    hint: "Click a leaf or lesion. Drag to pan, scroll to zoom.",
  },
  { name: "stroke", key: "B", title: "Brush", hint: "Paint over what is wrong." },
  { name: "segment", key: "S", title: "Segment", hint: "Click a segment to mark all of it." },
  {
    name: "split",
    key: "C",
    title: "Split",
    hint: "Draw a line right across, between two leaves.",
  },
  { name: "join", key: "J", title: "Join", hint: "Draw a line over the parts of one leaf." },
];
const LINE_RADIUS_PX = 1.5;
const MIN_POINT_DISTANCE_PX = 2;
const BRUSH_STEP_PX = 3;
const PENDING_OPACITY = 0.7;

function createToggle(key, onclick, ...children) {
  return createElement("button", { onclick }, ...children, createElement("kbd", {}, key));
}

export class Tools {
  #ui;
  #stage;
  #sendEdit;
  #tissues;
  #tool = TOOLS[0];
  #tissue;
  #details = null;
  #segments = { id: null, paths: null };
  #draft = null;
  #pendingDrafts = new Set(); // drawn until the server's result replaces them

  constructor(ui, results, stage, sendEdit) {
    this.#ui = ui;
    this.#stage = stage;
    this.#sendEdit = sendEdit;
    this.#tissues = results.tissues;
    this.#tissue = results.tissues[0];
    ui.tools.append(
      ...TOOLS.map((tool) => createToggle(tool.key, () => this.#selectTool(tool), tool.title)),
    );
    for (const [index, { name, color }] of results.tissues.entries()) {
      const selectTissue = () => this.#selectTissue(index);
      const button = createToggle(index + 1, selectTissue, createSwatch(color), name);
      button.dataset.hint = TERMS[name] ?? "";
      ui.tissues.append(button);
    }
  }

  get shortcuts() {
    const { brush } = this.#ui;
    return [
      ...TOOLS.map((tool) => ({
        keys: [tool.key],
        description: `${tool.title}. ${tool.hint}`,
        run: () => this.#selectTool(tool),
      })),
      {
        keys: this.#tissues.map((_, index) => String(index + 1)),
        description: `Mark as ${this.#tissues.map(({ name }) => name).join(", ")}`,
        run: (index) => this.#selectTissue(index),
      },
      {
        keys: ["[", "]"],
        description: "Smaller or larger brush",
        run: (index) => {
          brush.valueAsNumber += index ? BRUSH_STEP_PX : -BRUSH_STEP_PX;
          this.#stage.requestDraw();
        },
      },
    ];
  }

  setDetails(details) {
    this.#details = details;
    this.#selectTool(this.#tool);
  }

  draw(context) {
    const stage = this.#stage;
    const tool = this.#activeTool;
    const paths = tool.name === "segment" && this.#segments.paths;
    if (paths) {
      stage.drawOutline(context, this.#segments.combinedPath, "#fff9", 0.75);
      const hovered = stage.hoverPoint && this.#findSegment(stage.hoverPoint);
      if (hovered) {
        context.fillStyle = `${this.#tissue.color}70`;
        context.fill(hovered, "evenodd");
        stage.drawOutline(context, hovered, "#fff", 2);
      }
    }
    for (const draft of [...this.#pendingDrafts, this.#draft]) {
      if (draft?.id === this.#details.photo.id) {
        this.#drawDraft(context, draft);
      }
    }
    if (tool.name === "stroke" && stage.hoverPoint) {
      const cursor = new Path2D();
      cursor.arc(...stage.hoverPoint, this.#ui.brush.valueAsNumber / stage.scale, 0, 2 * Math.PI);
      stage.drawOutline(context, cursor, "#fff", 1.5);
    }
  }

  get #activeTool() {
    return this.#details?.can_correct ? this.#tool : TOOLS[0];
  }

  get #isMarking() {
    return ["stroke", "segment"].includes(this.#activeTool.name);
  }

  #selectTissue(index) {
    this.#tissue = this.#tissues[index];
    this.#selectTool(this.#isMarking ? this.#tool : TOOLS[1]);
  }

  #selectTool(requestedTool) {
    const ui = this.#ui;
    this.#tool = requestedTool;
    const tool = this.#activeTool;
    for (const [index, button] of [...ui.tools.children].entries()) {
      button.ariaPressed = TOOLS[index] === tool;
    }
    for (const [index, button] of [...ui.tissues.children].entries()) {
      button.ariaPressed = this.#isMarking && this.#tissues[index] === this.#tissue;
    }
    ui.toolBar.hidden = !this.#details?.can_correct;
    ui.markOptions.hidden = !this.#isMarking;
    ui.brushOption.hidden = tool.name !== "stroke";
    ui.stage.dataset.tool = tool.name;
    this.#stage.dragHandler = tool.name === "pick" ? null : this.#createDragHandler(tool);
    if (tool.name === "segment") {
      this.#loadSegments();
    }
    const isLoading = tool.name === "segment" && !this.#segments.paths;
    ui.hint.textContent = isLoading ? "Finding segments…" : tool.hint;
    ui.hint.hidden = !this.#details?.photo.has_image;
    this.#stage.requestDraw();
  }

  async #loadSegments() {
    const { id } = this.#details.photo;
    if (this.#segments.id !== id) {
      const segments = { id, paths: null };
      this.#segments = segments;
      const outlines = await getJson(`severity/photos/${id}/segments`);
      segments.paths = outlines.map(createPath);
      segments.combinedPath = createPath(outlines.flat());
      this.#selectTool(this.#tool);
    }
  }

  #findSegment(point) {
    return this.#segments.paths?.find((path) => this.#stage.containsPoint(path, point));
  }

  #createDragHandler(tool) {
    return {
      start: (point) => {
        const radiusPx = tool.name === "stroke" ? this.#ui.brush.valueAsNumber : LINE_RADIUS_PX;
        this.#draft = {
          id: this.#details.photo.id,
          kind: tool.name,
          points: [point],
          radius: radiusPx / this.#stage.scale,
          color: this.#isMarking ? this.#tissue.color : "#fff",
        };
      },
      extend: ([x, y]) => {
        const [lastX, lastY] = this.#draft.points.at(-1);
        if (Math.hypot(x - lastX, y - lastY) * this.#stage.scale >= MIN_POINT_DISTANCE_PX) {
          this.#draft.points.push([x, y]);
        }
      },
      finish: () => this.#submitDraft(),
      cancel: () => {
        this.#draft = null;
      },
    };
  }

  async #submitDraft() {
    const draft = this.#draft;
    const { kind, radius } = draft;
    const points = draft.points.map((point) => point.map((value) => Number(value.toFixed(2))));
    const marking = {
      tissue: this.#tissue.name,
      within_organs: this.#ui.within.checked && this.#details.leaves.length > 0,
    };
    const bodies = {
      stroke: { add: { kind, points, radius, ...marking } },
      segment: { segments: { points, ...marking } },
    };
    this.#draft = null;
    this.#pendingDrafts.add(draft);
    await this.#sendEdit(bodies[kind] ?? { add: { kind, points } });
    this.#pendingDrafts.delete(draft);
    this.#stage.requestDraw();
  }

  #drawDraft(context, { points, radius, color }) {
    context.save();
    context.globalAlpha = PENDING_OPACITY;
    context.lineCap = "round";
    context.lineJoin = "round";
    context.lineWidth = 2 * radius;
    context.strokeStyle = color;
    context.stroke(new Path2D(`M${points.flat().join(" ")}l0.001 0`));
    context.restore();
  }
}
