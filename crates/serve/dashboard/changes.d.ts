// What the server sends about plans, teachings and published skills, as far as the dashboard reads it.

import type { Child, Diff, Experiment, Finding, HypothesisReport, Problem, Scope } from "./types.js";

/** What a dialog calls the control that does what a flag does, by the flag. */
export type Controls = Record<string, string | undefined>;
/** Options that settle what is in a plan's way. */
export interface Remedy {
  winner?: "mine" | "theirs";
  replace?: boolean;
}
export interface Question {
  title: string;
  body: Child;
  /** With none, there is nothing to agree to. */
  yes?: string;
  no?: string;
  isGrave?: boolean;
  controls?: Controls;
  /** What of the answer bears on the approvals that follow. */
  recap?: () => Child;
}
export interface Approval {
  digest: string;
  question: string;
  notices: string[];
  hypothesis?: HypothesisReport;
  plan?: Plan;
  teaching?: TeachingPlan;
  rewound?: Diff;
  grant?: { skill: string; heading: string; permissions: { permission: string; meaning: string }[] };
}

export interface Mutation {
  verb: string;
  path: string;
  target?: string;
  purpose?: string;
}
export interface PluginPart {
  kind: string;
  name: string;
  runs: string | null;
  new: boolean;
  withheld: Record<string, string>;
}
export interface Step {
  action: string;
  name: string;
  source: string | null;
  from?: string;
  commit: string | null;
  version: string | null;
  plugin?: string;
  parts?: PluginPart[];
  needed_by?: string[];
  hosts: string[];
  routed: boolean;
  live: boolean;
  patched: boolean;
  mutations: Mutation[];
  file_count: number;
  bytes: number;
  edits: "kept" | "merged" | "parked" | "displaced" | null;
  permissions: string[];
  new_permissions: string[];
  inferred_permissions: { permission: string; asked: boolean; new: boolean }[];
  findings: (Finding & { new: boolean })[];
  silenced: Finding[];
  repairs: string[];
  warnings: { message: string }[];
  displaces: string[];
}
export type SkillProblem = Problem & { name?: string | null };
export interface Plan {
  command: string;
  scope: Scope;
  reverses: { id: number; command: string } | null;
  steps: Step[];
  mutations: Mutation[];
  unchanged: string[];
  copies: { path: string; of: string; identical: boolean }[];
  warnings: { message: string }[];
  problems: SkillProblem[];
}
interface Report {
  outcome: "applied" | "nothing_to_do" | "not_applied";
  error?: Problem | null;
  notices?: string[];
}
export interface PlanReport extends Report {
  plan: Plan;
  next_steps: string[];
}

export interface Misrouted {
  request: string;
  expected: string | null;
  first: string | null;
}
export interface TeachingPlan extends Diff, Pick<Experiment, "guardrails"> {
  checked: number;
  lost: Misrouted[];
  lost_if_untaught: Misrouted[];
  missed: Misrouted[];
  unmet: Misrouted[];
}
export interface TeachReport extends Report {
  plan: TeachingPlan | null;
  decision: { hypothesis: string } | null;
}

export interface AuditSummary {
  severity: string | null;
  findings: Finding[];
  permissions: string[];
}
export interface Published {
  name: string;
  description: string;
  registry: string;
  source: string;
  installs: number | null;
  plugin: boolean;
  installed: boolean;
  denied: string | null;
  audit: AuditSummary | null;
  unaudited?: Problem;
  copies: string[];
}
export interface Discovery {
  matches: Published[];
  nearest?: Published[];
  registries: { name: string; skills: number | null; error: Problem | null }[];
  searched: number;
}
export interface Preview {
  name: string;
  description: string;
  body: string;
  files: string[];
  audit: AuditSummary;
}
export interface Offer {
  name: string;
  description: string;
}
export interface Offers {
  skills: Offer[];
  plugins: Offer[];
  problems: SkillProblem[];
}
export interface Destinations {
  scopes: Scope[];
  hosts: { id: string; name: string; detected: boolean; skills: number }[];
}
