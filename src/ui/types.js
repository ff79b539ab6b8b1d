// The shapes of the proxy's answers. Only the type checker reads this file.

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(item: string, signal: AbortSignal) => void} enter `signal` fires when the address changes again.
 */

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string | null} key
 * @property {{write: boolean, monitor: boolean, inspect: boolean}} rights
 * @property {boolean} recording
 * @property {boolean} ready
 * @property {"writer" | "replica"} role
 * @property {string[]} sources
 * @property {number | null} passages_to_embed
 * @property {Dependency[] | null} dependencies
 * @property {HitRate[] | null} hit_rates
 *
 * @typedef {{name: string, state: "unused" | "up" | "failing" | "down", cause: string | null}} Dependency
 * @typedef {Record<"profile" | "model" | "knowledge" | "trigger", string> & {passages: number, used: number}} HitRate
 */

/**
 * @typedef {object} Passage
 * @property {string} knowledge
 * @property {string} document
 * @property {string} title
 * @property {string[]} headings
 * @property {string} uri
 * @property {number | null} page
 * @property {string} text
 * @property {number} score
 *
 * @typedef {Passage & {n: number, used: boolean}} Citation
 * @typedef {{turn_id: string, citations: Citation[], degraded: string[], legs: number, pause_ms: number,
 *   usage_estimated: boolean}} Report
 * @typedef {{prompt_tokens: number, completion_tokens: number}} Usage
 * @typedef {{role: "system" | "user" | "assistant", content: string}} Message
 */

/**
 * @typedef {{trigger: string, query: string, knowledge?: string[], spliced: boolean, ms: number, withheld: string}}
 *   Search
 * @typedef {Search & {type: "searched", passages: [number, string][]}} Searched
 * @typedef {{type: "reviewed", draft: number, score: number, critique: string}} Reviewed
 * @typedef {Search & {at: number, passages: [number, string][]}} Splice A search, at an index of the answer's text.
 *
 * @typedef {object} Chunk
 * @property {{delta?: Delta, finish_reason?: string | null}[]} [choices]
 * @property {Report | {progress: Searched | Reviewed | {type: "judged"}}} [ragsplice]
 * @property {Usage | null} [usage]
 * @property {{message?: string}} [error]
 *
 * @typedef {{content?: unknown, refusal?: unknown, reasoning?: unknown, reasoning_content?: unknown}} Delta
 */

/**
 * @typedef {{id: string, created: number, profile: string, user: string | null, question: string,
 *   status: "answered" | "failed" | "cancelled", ms: number}} TurnHead
 * @typedef {TurnHead & {legs: number, searches: number}} TurnSummary
 * @typedef {TurnHead & {error: string | null, answer: string, threshold: number | null, usage: Usage | null,
 *   report: Report | null, legs: Leg[], searches: RecordedSearch[]}} Turn
 * @typedef {{text: string, probability: number | null}} Token
 * @typedef {{upstream: string, model: string, started_ms: number, first_token_ms: number | null,
 *   last_token_ms: number | null, tokens: Token[]}} Leg
 * @typedef {Search & {at_ms: number, legs_before: number, offset: number, passages: number[],
 *   candidates: Candidate[]}} RecordedSearch
 * @typedef {{knowledge: string, document: string, title: string, keyword: number | null, vector: number | null,
 *   fused: number, rerank: number | null, relevance: number, chosen: boolean}} Candidate
 */

/**
 * @typedef {{id: string, ragsplice: {documents: number}}} Store
 * @typedef {{id: string, status: string, last_error: {message: string} | null}} Attachment
 * @typedef {{document: string, title: string, passages: number, file_id: string | null}} StoredDocument
 * @typedef {{total: number, documents: StoredDocument[], problems: {file: string, cause: string}[]}} Contents
 * @typedef {{score: number, content: {text: string}[], ragsplice: Omit<Passage, "knowledge" | "text" | "score">}} Hit
 */

// oxlint-disable-next-line require-module-specifiers -- only a module's types can be imported
export {};
