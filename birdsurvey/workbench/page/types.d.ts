// What the server sends and takes. Places are in the pixels of a view.

type Point = [number, number];

interface Task {
  kind: string;
  state: "running" | "stopping" | "stopped" | "failed" | "done";
  error: string | null;
  stage?: string;
  share?: number | null;
  secondsLeft?: number | null;
}

interface CountRequest {
  inputs: string[];
  out: string;
  options: Record<string, unknown>;
}

interface OpenResult {
  key: string;
  name: string;
  path: string;
  stamp: number;
  settled: boolean;
  trouble: string | null;
  pending: boolean;
  task: Task | null;
}

interface State {
  counting: (Task & CountRequest) | null;
  reviewsFinished: number;
  forReview: boolean;
  result: OpenResult | null;
}

interface View {
  key: string;
  name: string;
  width: number;
  height: number;
  images: number;
  isPart: boolean;
  takenAt: string | null;
  camera: string | null;
  backdropStep: number;
  count: number;
}

interface Checked {
  estimate: number;
  low: number;
  high: number;
  inFull: boolean;
}

interface Total {
  name: string;
  count: number | null;
  checked: Checked | null;
}

interface BirdClass {
  name: string | null;
  count: number;
  colour: string;
}

interface Totals {
  stamp: number;
  revision: string;
  done: string;
  undo: string | null;
  redo: string | null;
  target: string;
  sightings: boolean;
  count: number;
  modelCount: number;
  checked: Checked | null;
  isQuotable: boolean;
  expanded: string | null;
  classes: BirdClass[];
  group: (Total & { alone: boolean; view: string; inView: number }) | null;
  areas: (Total & { index: number })[];
  outside: number;
}

interface Outline {
  index: number;
  rings: Point[][];
}

interface Outlines {
  areas: Outline[];
  leftOut: (Outline & { name: string })[];
  whole: Outline[];
  counted: Outline[] | null;
  pixelMetres: number | null;
}

interface Dot {
  x: number;
  y: number;
  size: number;
  label: string | null;
  byPerson: boolean;
}

interface Density {
  corner: Point;
  cell: number;
  columns: number;
  levels: string;
}

/** One thing that a person did, and the address that it goes to. */
interface Edit {
  route: "mark" | "outline" | "undo" | "redo" | "threshold";
  view?: string;
  kind?: string;
  at?: Point;
  to?: Point;
  ring?: Point[];
  label?: string | null;
  [more: string]: unknown;
}

interface Entry {
  name: string;
  path: string;
  kind: "folder" | "file" | "drive" | "result" | "trend";
}
