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
 * @property {"writer" | "replica" | "peer"} role
 * @property {boolean} identity Whether the key may name a user.
 * @property {boolean} keeps_gaps
 * @property {number} request_bytes
 * @property {string[]} sources
 * @property {number | null} passages_to_embed
 * @property {Dependency[] | null} dependencies
 * @property {HitRate[] | null} hit_rates
 *
 * @typedef {{name: string, state: "unused" | "up" | "failing" | "down", cause: string | null,
 *   seconds_ago: number | null}} Dependency
 * @typedef {{enabled: boolean, knowledge: string[], optional_knowledge: string[]}} Reach
 * @typedef {{question: string, count: number, not_found: number, partial: number, last_asked_at: number,
 *   knowledge: string[], also_asked: string[]}} Gap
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
 * @typedef {Passage & {n: number, used?: boolean}} Citation Only a report says whether it was used.
 * @typedef {"supported" | "unsupported" | "contradicted" | "unchecked"} Verdict
 * @typedef {{start: number, end: number, claim: boolean, verdict: Verdict, citation: number | null,
 *   quote: string | null, repaired: boolean}} Sentence
 * @typedef {{start: number, end: number, citations: number[]}} Marker
 * @typedef {{sentences: Sentence[], markers: Marker[]}} Checked
 * @typedef {Checked & {turn_id: string, citations: Citation[], degraded: string[], legs: number, pause_ms: number,
 *   usage_estimated: boolean}} Report
 * @typedef {{prompt_tokens: number, completion_tokens: number}} Usage
 * @typedef {{role: "system" | "user" | "assistant", content: string}} Message
 */

/**
 * @typedef {{trigger: string, query: string, knowledge?: string[], spliced: boolean, ms: number, withheld: string}}
 *   Search
 * @typedef {Search & {type: "searched", passages: [number, string][], sources: Passage[]}} Searched
 * @typedef {{type: "reviewed", draft: number, score: number, critique: string}} Reviewed
 * @typedef {{text: string, verdict: Verdict, quote: string | null}} Draft
 * @typedef {Searched | Reviewed | (Checked & {type: "checked"}) | (Draft & {type: "withheld"}) | {type: "judged"}}
 *   Progress
 * @typedef {Search & {offset: number, passages: number[]}} Splice
 * @typedef {Draft & {offset: number}} Withheld
 *
 * @typedef {object} Prose An answer as it is shown. Its places are counted in code points, as the proxy counts.
 * @property {string} text
 * @property {Splice[]} splices
 * @property {Withheld[]} withheld
 * @property {Sentence[]} sentences
 * @property {Marker[]} markers
 * @property {Citation[]} citations
 * @property {string[]} outside The knowledge bases whose documents the proxy does not store.
 *
 * @typedef {object} Chunk
 * @property {{delta?: Delta, finish_reason?: string | null}[]} [choices]
 * @property {Report | {progress: Progress}} [ragsplice]
 * @property {Usage | null} [usage]
 * @property {unknown} [error]
 *
 * @typedef {{content?: unknown, refusal?: unknown, reasoning?: unknown, reasoning_content?: unknown}} Delta
 */

/**
 * @typedef {{id: string, created: number, profile: string, user: string | null, question: string,
 *   status: "answered" | "failed" | "cancelled", ms: number}} TurnHead
 * @typedef {TurnHead & {legs: number, searches: number}} TurnSummary
 * @typedef {TurnHead & {error: string | null, answer: string, threshold: number | null, usage: Usage | null,
 *   report: Report | null, legs: Leg[], searches: RecordedSearch[], withheld: (Withheld & {legs_before: number})[],
 *   so_far: (Checked & {passages: Record<string, Passage>}) | null}} Turn
 * @typedef {{text: string, probability: number | null}} Token
 * @typedef {{upstream: string, model: string, started_ms: number, first_token_ms: number | null,
 *   last_token_ms: number | null, tokens: Token[], reasoning: string,
 *   calls: Record<string, {name?: string, arguments?: string}>}} Leg
 * @typedef {Splice & {at_ms: number, legs_before: number, candidates: Candidate[]}} RecordedSearch
 * @typedef {Omit<Passage, "uri" | "text" | "score"> & {excerpt: string, keyword: number | null, vector: number | null,
 *   fused: number, rerank: number | null, relevance: number, n: number | null, left_out: LeftOut | null}} Candidate
 * @typedef {"gate" | "known" | "no_better" | "replaced" | "low_rank" | "copy" | "whole" | "no_room"} LeftOut
 */

/**
 * What is left out is the profile's or the model's to decide.
 * @typedef {object} Overrides
 * @property {string[]} [knowledge]
 * @property {string} [upfront]
 * @property {string[]} [triggers]
 * @property {string} [grounding]
 * @property {object} [filters]
 * @property {string} [system]
 * @property {number} [temperature]
 * @property {number} [max_tokens]
 */

/**
 * @typedef {{id: string, ragsplice: {documents: number}}} Store
 * @typedef {{id: string, status: string, last_error: {message: string} | null, created_at: number, usage_bytes: number,
 *   attributes: object, ragsplice: {filename: string}}} Attachment
 * @typedef {{id: string, filename: string, bytes: number, created_at: number,
 *   ragsplice: {vector_store_ids: string[]}}} StoredFile
 * @typedef {{document: string, title: string, passages: number, file_id: string | null,
 *   warnings: string[]}} StoredDocument
 * @typedef {{file: string, cause: string}} UnreadFile
 * @typedef {{total: number, matching: number, documents: StoredDocument[], problems: UnreadFile[],
 *   passed_over: UnreadFile[], counts: {problems: number, passed_over: number, read_in_part: number}}} Contents
 * @typedef {{score: number, content: {text: string}[], ragsplice: Omit<Passage, "knowledge" | "text" | "score">}} Hit
 */

// oxlint-disable-next-line require-module-specifiers -- only a module's types can be imported
export {};
