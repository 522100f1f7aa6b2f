// The bodies of /api/v1, as far as the console reads them. /api/v1/openapi.json describes them in full.

type Child = Node | string | false | null | undefined | Child[];
type Value = string | number | boolean | Record<string, string>;
type Values = Record<string, Value>;
type Status = "BOOTING" | "RUNNING" | "SUCCEEDED" | "FAILED" | "STOPPED" | "FAILURE_ON_SUBMIT" | "UNKNOWN";

/** An object whose fields a JSON Schema describes, or such a schema. */
type Json = Record<string, any>;

/** What a form needs to know of a JSON Schema. A variant is one of several objects, told apart by their `kind`. */
interface Shape {
  type: "text" | "character" | "number" | "boolean" | "choice" | "list" | "map" | "object" | "variant" | "any";
  help: string; isOptional: boolean; fallback?: any; minimum?: number; maximum?: number;
  choices: { value: string; help: string; shape?: Shape }[]; fields: Record<string, Shape>; required: string[]; item?: Shape;
}

interface Session { user: string | null; is_administrator: boolean; time_zone: string; version: string }
/** What a page gets. `key` is the id in its address, and `signal` tells that the user has left it. */
interface Visit { key: string; query: URLSearchParams; session: Session; signal: AbortSignal }
interface Listing<T> { total: number; items: T[] }

interface Input { name: string; kind: string; choices: string[]; label: string; help: string }
interface Form { name: string; label: string; help: string; inputs: Input[] }
interface Connector { name: string; kind: string; link: Form[] }
interface Catalogue {
  connectors: Connector[]; sources: Record<string, Json>; targets: Record<string, Json>;
  modes: Record<string, { name: string; needs_key: boolean }[]>;
}
interface Finding { section: string; subject: string; is_error: boolean; message: string }
interface Checked { id: number; findings: Finding[]; works?: boolean | null }

interface Link {
  id: number; name: string | null; connector: string; enabled: boolean; inputs: Values; owner: string | null; updated?: number;
}
type Side = "source" | "target";
interface Checkpoint { watermarks: Record<string, string> }
interface Job extends Json {
  id: number; name: string | null; enabled: boolean; source: Json; target: Json; tables: Record<string, Json | null>;
  one_commit?: boolean;
  checkpoint: Checkpoint; obstacle: string | null; owner: string | null;
}
interface JobLine {
  id: number; name: string | null; owner: string | null; enabled: boolean; source: string | null;
  target: string | null; next: string | null;
}
interface Entry { job: JobLine | null; run: Run | null }
interface Overview {
  jobs: number; failed: Listing<Entry>; running: Listing<Entry>; succeeded: Listing<Entry>; upcoming: Listing<Entry>;
}
interface Table { name: string; bytes: number | null }
interface Column { name: string; type: string; stored_as?: string | null; risks?: string[] }
interface Preview {
  source: string; target: string; columns: Column[]; splits: string[]; heading: string[]; rows: (string | null)[][];
}

interface Schedule {
  cron: string; time_zone: string; paused: boolean; missed: string; retries: number; retry_seconds: number;
  on_success: string | null; on_failure: string | null;
}
interface ScheduleState { schedule: Schedule | null; next: string | null; open_run: number | null }

interface Run {
  id: number; job: number | null; status: Status; progress: number | null; rows: number; bytes: number;
  error: string | null; warnings: string[]; mark: string | null; application: { id: string; link: string | null } | null;
  tick: string | null; user: string | null; started: string; ended: string | null;
}
interface Span { split: number; start: number; end: number | null; rows: number }
interface Manifest {
  source: string; target: string; snapshots: string[]; columns: { name: string }[];
  files: { name: string; rows: number; checksum: string | null; bytes: [number, number] | null }[];
}
interface RunReport {
  splits: Span[]; progress: [number, number][]; time: { source: number; ladle: number; target: number };
  rejected_rows: number; rejects: { place: string; reason: string; values: (string | null)[] }[];
  manifest: Manifest | null; tables: TableReport[]; log?: LogReport;
}
interface LogReport { time_ms: number; lag_seconds: number; held_bytes: number | null }
interface TableReport {
  name: string; change: string; rows: number; deleted_rows: number | null; bytes: number; seconds: number; error?: string;
}
interface LogLine { time: string; level: string; message: string }

interface ServerState {
  obstacle: string | null; running: number; waiting: number; principal: string | null;
  ticket_seconds_left: number | null; certificate_seconds_left: number | null;
}
interface Principal { name: string; type: string }
interface Privilege { action: string; "resource-type": string; "resource-name": string; "with-grant-option": boolean }
