// What the pages use of the API's answers. docs/reference/api.md has all of it.

/** RFC 3339. */
type Time = string;
/** YYYY-MM-DD. */
type Day = string;

export type Kind = "posts" | "records" | "meters" | "prices";

export interface Output {
  id: string;
  version: string;
  kind: Kind;
  timezone: string;
  nouns: { row: string; cluster: string };
  from: Time | null;
  to: Time | null;
  window_start: Time | null;
  window_end: Time;
  group_count: number;
  groups: string[];
}

export interface Status {
  now: Time;
  output: Output | null;
  intake: { accepted: number; rejected: number; lost: number; since: Day; last_commit: Time | null };
  run: { trouble: string | null; is_standing_by: boolean; lag: number | null; alerts_waiting: number } | null;
}

export interface Named {
  story_id: number | null;
  cluster_id: number | null;
  group_key: string;
  label: string;
  row_count: number;
}

export interface Entry extends Named {
  topic_count: number;
  example: string | null;
  trend: "new" | "growing" | "steady" | "fading" | "quiet" | null;
  counts: number[];
}

export interface Ranking {
  row_count: number;
  assigned_count: number;
  count: number;
  ranked: Entry[];
  expired_before: Time | null;
}

export interface Shift extends Named {
  example: string | null;
  row_count_before: number;
}

export interface Life extends Named {
  started_at: Time | null;
  from: Time | null;
  to: Time | null;
  last_window: Time;
  peak_size: number;
  peak_window: Time;
  headline?: string | null;
  features?: { name: string }[];
}

export interface Row {
  id: string;
  group_key: string;
  event_time: Time | null;
  cluster_id: number | null;
  story_id: number | null;
  text: string | null;
  features: string[] | null;
  kept?: Record<string, string | null> | null;
}

export interface Alert {
  alert_id: string;
  window_end: Time;
  group_key: string;
  story_id: number | null;
  entity: string | null;
  label: string;
  summary: string;
  row_count: number;
  burst: number | null;
  quote: string | null;
}

export interface Use {
  meter_days: number;
  total: number;
  exported: number;
  base: number;
  out_of_hours: number;
  avoidable: number;
  unusual_days: number;
}

export interface MeterName {
  group_key: string;
  entity: string;
}

export interface UnitUse extends Use {
  unit: string;
  price: number | null;
  currency: string | null;
  meter_count: number;
  days: Record<Day, Use>;
  wasteful: (Use & MeterName)[];
  doubted: (MeterName & { implausible: boolean; largest_day: [number, Day]; last_used: Day | null })[];
  doubted_count: number;
}

export interface Change {
  group_key: string;
  entity: string | null;
  what: string;
  since: Day;
  ended: Day | null;
  last_window: Time;
  unit: string;
  amount_per_week: number;
  cost_per_week: number | null;
  currency: string | null;
}

export interface Meter extends MeterName {
  unit: string;
  segment_id: number | null;
  segment_label: string | null;
  total_per_week: number | null;
  out_of_hours_per_week: number | null;
  cost_per_week: number | null;
  currency: string | null;
  base_load: number | null;
  peak_load: number | null;
  open: string;
}

export interface MeterDays extends Use, MeterName {
  unit: string;
  unit_of_load: string;
  now: Meter | null;
  peak: { load: number; date: Day; time: string } | null;
  weekday_load: Curve;
  weekend_load: Curve;
  loads: Record<Day, Curve>;
  days: Record<Day, Use>;
  schedules: { label: string; days: number; mean_total: number; last_day: Day }[];
  changes: Change[];
  unusual: { date: Day; total: number; expected: number }[];
  days_in_another_unit: number;
}

export type Curve = (number | null)[];

export interface Segment {
  segment_id: number;
  group_key: string;
  label: string;
  meter_count: number;
  meters: string[];
  weekday: Curve;
  weekend: Curve;
}

export interface Cluster {
  cluster_id: number;
  group_key: string;
  label: string;
  size: number;
  profile: Curve | null;
  features: { name: string }[];
  tickers: string[] | null;
}

export interface Clusters {
  window_end: Time;
  previous: Time | null;
  next: Time | null;
  windows: { group_key: string; window_start: Time; row_count: number; profile_steps: string[] | null }[];
  unassigned: string[] | null;
  count: number;
  clusters: Cluster[];
}

export interface Moves {
  window_end: Time;
  since: Time | null;
  count: number | null;
  moves: { from: number; to: number; from_label: string | null; to_label: string | null; tickers: string[] }[];
}

export interface Answers {
  status: Status;
  rejects: { since: Day; rejects: Record<string, { events: number; example: string }> };
  timeline: { edges: Time[]; counts: number[]; alerts: number[] };
  stories: Ranking;
  topics: Ranking;
  story: Life;
  topic: Life;
  rows: { row_count: number; rows: Row[] };
  alerts: { count: number; alerts: Alert[] };
  search: {
    row_count: number;
    cluster_count: number;
    clusters: (Named & { matches: number; last_window: Time })[];
    rows: Row[];
    searched_from: Time | null;
  };
  compare: {
    row_count: number;
    row_count_before: number;
    before_from: Time | null;
    before_to: Time | null;
    expired_before: Time | null;
    risen: Shift[];
    fallen: Shift[];
  };
  fleet: {
    units: UnitUse[];
    open: string | null;
    lately_from: Time | null;
    to_mend: Change[];
    to_mend_count: number;
    expired_before: Time | null;
  };
  changes: { count: number; changes: Change[] };
  segments: { count: number; segments: Segment[] };
  meters: { count: number; meters: (Meter & { unit_of_load: string; lasting_rises: number })[] };
  meter: MeterDays;
  clusters: Clusters;
  moves: Moves;
}
