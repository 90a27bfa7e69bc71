// OpenCode has no hooks but plugins. This one asks the guard, and adds to stdout what `run` leaves out.

import { execFileSync } from "node:child_process";
import { appendFileSync } from "node:fs";

/** `launch.rs` puts the program's path here. */
const MUSTER = "MUSTER_PROGRAM";
const RELAYED = ["session.status", "session.error", "session.compacted"];
/** Set in the terminal UI, where stdout is the screen. */
const LOG = process.env.MUSTER_TERMINAL_LOG;

/** @typedef {{ mcp: { status(): Promise<{ data?: Record<string, unknown> }> } }} Client */

/** @param {object} event */
const tell = (event) => LOG || process.stdout.write(`${JSON.stringify(event)}\n`);

/** @param {{ client: Client, directory: string }} context */
export const Muster = async ({ client, directory }) => ({
  /** @param {{ event: { type: string, properties?: { part?: { type: string } } } }} heard */
  event: async ({ event }) => {
    const part = event.properties?.part;
    if (RELAYED.includes(event.type)) tell(event);
    if (LOG && part?.type === "step-finish") {
      appendFileSync(LOG, `${JSON.stringify({ timestamp: new Date(), part })}\n`);
    }
  },

  "chat.params": async () => tell({ type: "muster.ready", gateway: (await client.mcp.status()).data?.muster }),

  /** @param {{ tool: string, callID: string }} call
   * @param {{ args: unknown }} request */
  "tool.execute.before": async ({ tool, callID }, { args }) => {
    if (tool !== "bash") return;
    const input = JSON.stringify({ tool_input: args, cwd: directory });
    const denial = execFileSync(MUSTER, ["hook"], { input, encoding: "utf8" });
    if (denial) throw new Error(JSON.parse(denial).hookSpecificOutput.permissionDecisionReason);
    tell({ type: "muster.running", part: { tool, callID, state: { input: args } } });
  },
});
