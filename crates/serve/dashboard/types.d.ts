// What the server sends, as far as the dashboard reads it. docs/reference/json.md has each in full.

export type Child = Node | string | number | false | null | undefined | Child[];
export type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>;
export type Query = Record<string, string | number | null | undefined>;
export type Tone = "good" | "warn" | "bad" | "info" | "plain";

/** One showing of an address. Its signal fires when another takes its place. */
export interface Visit {
  session: Session;
  id: string;
  query: URLSearchParams;
  signal: AbortSignal;
  /** Whether the server is to look at everything again. */
  isFresh: boolean;
}
/** With `update`, a change of the query alone keeps the page, and so what is typed in it. */
export interface Page {
  title: string;
  content: Child;
  update?: (visit: Visit) => Promise<void>;
  /** Brings the page up to date in place, for any query. With false, it must be loaded anew. */
  renew?: (visit: Visit) => Promise<boolean>;
}
export interface Tab {
  id: string;
  label: string;
  count?: number;
  show: (visit: Visit) => Child | Promise<Child>;
}

export interface Session {
  mode: "local" | "team";
  name: string;
  role: "consumer" | "reviewer";
  is_attended: boolean;
  project: string;
  version: string;
}
export interface Problem {
  code: string;
  message: string;
  hint?: string | null;
  file?: string;
  line?: number;
}
export interface Envelope<Data> {
  status: "ok" | "empty" | "error";
  data: Data & { error?: Problem };
  confidence: { value: number; degradation?: string[] };
}

export type Scope = "project" | "user";
/** Each changes when that part of the server does. */
export interface Stamps {
  state: string;
  usage: string;
}
/** The first items of a list, and how many it has. */
export interface Excerpt<T> {
  all: number;
  first: T[];
}
export interface Presence {
  stage: string;
  verdict?: string;
  cause?: string;
  at?: string;
}
export interface Host {
  id: string;
  name: string;
  listed: number;
  routed: number;
  is_connected: boolean;
  advice: string | null;
  crowding: string | null;
  catalog_bytes: number;
}
/** One that Skillhold does not manage has no state. */
export interface Standing {
  state: string | null;
  scope: Scope;
  routed?: boolean;
  plugin?: boolean;
  live?: boolean;
  patched?: boolean;
}
export interface SkillRow extends Standing {
  id: string;
  name: string;
  description: string;
  cause: string | null;
  parts: Record<string, number>;
  needs: string[];
  hosts: Record<string, Presence>;
}
export interface SkillMatrix {
  all: number;
  drifted: number;
  policy: Problem | null;
  matching: number;
  page: number;
  pages: number;
  hosts: Host[];
  skills: SkillRow[];
}
export interface Attention {
  as_of: string;
  all: number;
  policy: Problem | null;
  drift: Excerpt<SkillRow>;
  dropped: Excerpt<{ host: string; is_grave: boolean; cause: string; skills: Excerpt<string> }>;
}
export type ScopedFinding = Finding & { scope: Scope; skill: string };
export interface Updates {
  as_of: string;
  skills: Excerpt<{
    name: string;
    scope: Scope;
    locked_version?: string | null;
    locked_commit: string | null;
    locked_digest: string;
    latest_version?: string | null;
    latest_commit: string | null;
    latest_digest: string | null;
    successors: string[] | null;
    files?: { path: string }[];
    patch_conflicts?: string[];
    new_findings?: Finding[];
    new_permissions?: string[];
    new_inferred_permissions?: string[];
  }>;
  problems: Excerpt<Problem & { name: string | null }>;
}
export interface SkillDiffs {
  skills: { files: { path: string; change: string; patch: string }[] }[];
  problems: Problem[];
}
export interface IdleSkills {
  sessions: number;
  context_bytes: number;
  skills: Excerpt<{
    name: string;
    scope: Scope;
    sessions: number;
    context_bytes: number;
    managed: boolean;
    stays: string | null;
  }>;
}
export interface Checkup {
  hosts: {
    host: string;
    catalog_bytes: number | null;
    troubles: { cause: string; cure: string | null; skills: string[] }[];
  }[];
}

export interface Receipt {
  final_status: string;
  platform: { name: string };
  plan: { id: string; target: string; artifact: { version: string } };
  authorization: { granted_at: string | null; evidence: string[] };
  verification: { highest_stage: string; checks: { id: string; status: string; evidence: string[] }[] };
  warnings: string[];
  next_actions: string[];
}
export interface Finding {
  rule: string;
  severity: string;
  file: string;
  line: number | null;
  cwe: string | null;
  message: string;
  excerpt: string | null;
  cure: string;
  flaw?: string;
}
export interface Audit {
  findings: Finding[];
  silenced: Finding[];
  problems: Problem[];
  weaknesses: Record<string, { name: string | null; actions: { id: string | null; text: string }[] }>;
}
export interface Chain {
  links: { from: string; to: string }[];
  names: Record<string, string>;
  notices: string[];
}
export interface Layer {
  title: string;
  boxes: { id: string; title: string; text: string; next: string[] }[];
  all: number;
}
export interface Place {
  x: number;
  y: number;
  width: number;
  height: number;
}
/** Where the parts of a chain's picture go. A layer has `room` for so many boxes, and the fullest has `most`. */
export interface Layout {
  name: string;
  room: number;
  size(layers: number, most: number): [number, number];
  box(layer: number, at: number, count: number, most: number): Place;
  caption(layer: number): Attributes;
  rest(layer: number, most: number): Attributes;
  line(from: Place, to: Place): string;
}
export interface SkillView {
  id: string;
  scope: Scope;
  /** One that the lock does not have has only the first four. */
  skill: {
    name: string;
    description: string;
    source: string | null;
    paths?: string[];
    digest?: string;
    version?: string | null;
    commit?: string | null;
    hosts?: string[];
    enabled?: boolean;
    routed?: boolean;
    live?: boolean;
    patched?: boolean;
    needs?: string[];
    parts?: Record<string, string[]>;
  };
  status: { state: string; cause?: string; paths: string[]; files: { path: string; change: string }[] } | null;
  permissions_error: Problem | null;
  files: { path: string; size: number; executable: boolean }[];
  text: string | null;
  receipts: Receipt[];
  audit: Envelope<Audit>;
  chains: Record<string, Chain>;
  permissions: { decisions: Ruling[] } | null;
  grants: Grant[];
}
export interface SkillFile {
  path: string;
  size: number;
  text: string | null;
}

export type Part = "text" | "heading" | "prefixes" | "phrases" | "meaning" | "name" | "learned";
export interface Match {
  name: string;
  score: number;
  description: string;
  routed: boolean;
  companions?: string[];
  explanation?: Partial<Record<Part, number>> & { words: { word: string; score: number }[] };
}
export interface Found {
  matches: Match[];
  nearest?: Match[];
  mode: string;
  searched: number;
}

export interface Ruling {
  permission: string;
  decision: string;
  asked: boolean;
  reasons: string[];
  grant: string | null;
}
export interface Grant {
  id: number;
  skill: string;
  permission: string;
  project: string | null;
  at: string;
  once: boolean;
  expires: string | null;
  current: boolean;
}
export interface Permits {
  permissions: { capability: string; description: string; default_decision: string }[];
  rules: {
    permission: string;
    decision: string;
    source: string | null;
    skill: string | null;
    digest: string | null;
    place: string;
    ignored: boolean;
  }[];
  grants: Grant[];
  policy: string;
}
export interface Logged {
  seq: number;
  entry: {
    at: string;
    capability: string;
    decision: string;
    skill?: string;
    scope?: string;
    reason?: string;
    script?: string;
  };
}
export interface Log {
  decisions: Logged[];
  earlier: number;
  intact: boolean;
}

export interface Actor {
  type: string;
  id: string;
  model_or_agent?: string;
}
export interface Effect {
  estimate: number;
  lower: number;
  upper: number;
}
export type Reading = boolean | number | string | Effect;
export interface Guardrail {
  metric: string;
  operator: string;
  threshold: Reading;
}
export interface Pressure {
  id: string;
  class: string;
  skills: string[];
  summary: string;
  requests: number;
  consumers: number;
  share: number;
  evidence: string[];
  examples: string[];
}
export interface Hypothesis {
  id: string;
  at: string;
  proposer: Actor;
  statement: string;
  status: string;
  pressures: string[];
  adaptation_class: string;
  expected_outcome: { metric: string; target: number; direction: "higher" | "lower" | "unchanged" };
  guardrails: Guardrail[];
  complexity_delta: Record<string, number>;
  revision: string;
}
export interface Cohort {
  revision: string;
  requests: number;
  judged: number;
  successes: number;
  fitness: Record<string, number>;
}
export interface Experiment {
  id: string;
  hypothesis: string;
  stage: "replay" | "live";
  status: string;
  reason: string;
  window: { start: string; end: string | null };
  cohorts: [Cohort, Cohort];
  metrics: Record<string, Reading>;
  guardrails: { guardrail: Guardrail; value: Reading | null; verdict: string }[];
  course: [number, Effect][];
}
export interface Decision {
  id: string;
  at: string;
  actor: Actor;
  ruling: string;
  hypothesis: string;
  revision: string;
  reason: string;
}
export interface Requirement {
  id: string;
  hypothesis: string;
  skill: string | null;
  need: string;
  observations: string[];
}
export interface SkillVersion {
  source: string;
  digest: string;
}
export type Entry =
  | { kind: "intent" | "keyword" | "description"; skill: string; text: string }
  | { kind: "handicap"; hundredths: number }
  | { kind: "alias"; skill: string; name: string }
  | { kind: "merge"; skill: string; into: string }
  | { kind: "place"; skill: string; routed: boolean }
  | { kind: "companion"; skill: string; with: string }
  | { kind: "version"; skill: string; from: SkillVersion; to: SkillVersion }
  | { kind: "escalation"; skill: string | null; need: string };
export interface Diff {
  added: Entry[];
  removed: Entry[];
}
export interface HypothesisReport {
  hypothesis: Hypothesis;
  diff: Diff | null;
  can_be_tried: boolean;
  experiments: Experiment[];
  decisions: Decision[];
  requirements: Requirement[];
}
export interface Revision {
  id: string;
  digest: string;
  parent: string | null;
  entries: number;
  diff: Diff;
}
export interface Use {
  name: string;
  offered_first: number;
  loads: number;
  runs: number;
  successes: number;
  failures: number;
  wrong: number;
  success_rate: number | null;
}
export interface Overview {
  revision: string;
  entries: number;
  displaced: string | null;
  orphans: string[];
  window: { start: string };
  records: boolean;
  keeps_text: boolean;
  events: number;
  searches: number;
  unanswered: number;
  pressures: number;
  skills: Use[];
  dead: string[];
  hypotheses: Hypothesis[];
  experiments: Experiment[];
  decisions: Decision[];
}
export interface Stepped {
  hypotheses: Hypothesis[];
  decisions: Decision[];
  awaiting: string[];
}
