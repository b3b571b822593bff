// What the server sends. `src/dashboard/` makes each of these.

type State = "healthy" | "changing" | "waiting" | "failing";
type Tone = State | "unknown";
type Sync = "synced" | "drifted" | "pending" | "held" | "failed" | "unseen";
type Verb = "approve" | "pause" | "resume";

type Session = { isLocal: boolean; user: string | null; refusal: string | null };
type Problem = { status: number; message: string };
type Message = { view?: unknown; problem?: Problem; pulse?: { stale: string | null; limits: string[] } };

type Label = { id: string; kind: string; namespace: string | null; name: string; state: State };
type Cell = {
  cluster: string;
  health: "Healthy" | "Unhealthy" | "Unknown";
  sync: Sync;
  ready: number | null;
  wanted: number | null;
};

type Member = {
  name: string;
  copies: number;
  troubled: number;
  facts: {
    ready: "True" | "False" | "Unknown";
    isLeaving: boolean;
    mode: string;
    version: string | null;
    provider: string | null;
    region: string | null;
    nodes: [number, number] | null;
    cpu: [number, number] | null;
    memory: [number, number] | null;
    labels: Record<string, string>;
    taints: string[];
  } | null;
};
type Attention = {
  severity: State;
  message: string;
  member?: string;
  since?: string | null;
  workload?: Label;
  others?: number;
  rollout?: string | null;
  policy?: [kind: string, name: string];
};
type FleetView = {
  seesClusters: boolean;
  members: Member[];
  workloads: number;
  states: Partial<Record<State, number>>;
  attention: Attention[];
  unlisted: number;
};

type MatrixView = {
  rows: { label: Label; trouble: string | null; cells: Cell[] }[];
  columns: { name: string; isDown: boolean }[];
  total: number;
  found: number;
  page: number;
  pages: number;
  namespaces: string[];
  kinds: string[];
  clusters: string[];
};

type Copy = {
  cell: Cell;
  share: number | null;
  message: string | null;
  drift: { path: string; wanted: string; found?: string; manager?: string }[];
};
type WorkloadView = {
  label: Label;
  version: string;
  apiVersion: string;
  replicas: number | null;
  policy: { kind: string; name: string; division: string } | null;
  copies: Copy[];
  needs: Label[];
  neededBy: Label[];
  troubles: { severity: State; what: string; next: string }[];
  rollout: string | null;
};
type Details = {
  sections: { title: string; rows: { tone: string | null; cells: string[] }[] }[];
  manifests: { clusters: string[]; diff: string | null }[];
  labels: Record<string, string>;
  events: { at: string | null; type: string | null; reason: string | null; message: string | null }[];
  caveats: string[];
};

type Stage = {
  name: string;
  gates?: string[];
  phase: string;
  message: string;
  clusters?: { name: string; revision?: string; phase: string; message: string }[];
};
type Revision = {
  name: string;
  at: number;
  outcome: string;
  isStable: boolean;
  change: string;
  cause: string;
  acts: { action?: string; object?: string; by?: string; reason?: string; at: number }[];
};
type Rollout = {
  label: Label;
  report: {
    policy: string;
    revision?: string;
    stableRevision?: string;
    phase: string;
    message: string;
    stages?: Stage[];
  };
  isPaused: boolean;
  revisions: Revision[];
  may: Verb[];
};
type RolloutsView = { rollouts: { label: Label; phase: string }[]; unlisted: number; chosen: Rollout | null };
type Approval = { changes: { title: string; clusters: string[]; diff: string }[]; caveats: string[] };

type Listed<Item> = { items: (Item & Named)[]; unlisted: number };
type Named = { namespace: string; name: string; trouble: string | null };
type Target = { title: string; id: string | null };
type Autoscaler = {
  target: Target;
  bounds: [number, number];
  replicas: number | null;
  isAtMost: boolean;
  scaledAt: string | null;
  metrics: { name: string; reading: string; ratio: number | null }[];
};
type Schedule = {
  target: Target;
  rules: {
    rule: {
      name: string;
      schedule: string;
      timeZone?: string;
      suspend?: boolean;
      targetReplicas?: number;
      targetMinReplicas?: number;
      targetMaxReplicas?: number;
    };
    next: string | null;
    last: { executionTime?: string; message?: string } | null;
  }[];
};
type Use = { name: string; limit: string | number; used: string | number | null; share: number | null };
type Quota = { uses: Use[]; members: { name: string; uses: Use[] }[] };
type ScalingView = { autoscalers: Listed<Autoscaler>; schedules: Listed<Schedule>; quotas: Listed<Quota> };

type PlanView = { members: string[] };
type Plan = {
  scope: string[] | null;
  summary: string;
  deletes: boolean;
  warnings: string[];
  rollouts: string[];
  objects: {
    title: string;
    movement: string | null;
    changes: { cluster: string; action: "create" | "update" | "delete"; replicas: string }[];
    diffs: { clusters: string; diff: string }[];
  }[];
  unlisted: number;
};

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>;
