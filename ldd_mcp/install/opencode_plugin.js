// Runs ldd-mcp's hooks in opencode. A hook that fails says nothing, and never stops the agent.
import { execFile } from "node:child_process";

const START = __START__;
const TIMEOUT = __TIMEOUT__;
const EDIT_TOOLS = ["write", "edit", "multiedit", "apply_patch"];

export const LddMcp = async ({ client, directory }) => {
  // By session: the conversation of a subagent, the brief, and how the turn is going.
  const parents = new Map();
  const briefs = new Map();
  const sentBack = new Set();
  const interrupted = new Set();

  // Resolves to the hook's text for the agent. Its line for the user becomes a toast.
  const hook = async (event, session, fields = {}) => {
    const parent = parents.get(session);
    const payload = { session_id: parent ?? session, agent_id: parent && session, cwd: directory };
    const [program, ...words] = START[process.platform === "win32" ? "windows" : "posix"];
    try {
      const printed = await new Promise((resolve) => {
        const argv = [...words, "hook", event, "--client", "opencode"];
        const options = { cwd: directory, timeout: TIMEOUT, windowsHide: true };
        const child = execFile(program, argv, options, (_, stdout) => resolve(stdout));
        child.stdin.on("error", () => {});
        child.stdin.end(JSON.stringify({ ...payload, ...fields }));
      });
      const { text, systemMessage: message } = JSON.parse(printed);
      if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
      return text ?? "";
    } catch {
      return "";
    }
  };

  const brief = (session) => {
    if (!briefs.has(session)) {
      briefs.set(session, hook(parents.has(session) ? "subagent" : "start", session));
    }
    return briefs.get(session);
  };

  const aroundTool = (call, args, onShell, onEdit, response) => {
    const event = call.tool === "bash" ? onShell : EDIT_TOOLS.includes(call.tool) && onEdit;
    const fields = { tool_name: call.tool, tool_use_id: call.callID, tool_input: args };
    return event ? hook(event, call.sessionID, { ...fields, tool_response: response }) : "";
  };

  const stop = async (id) => {
    const fields = { stop_hook_active: sentBack.delete(id), is_interrupt: interrupted.delete(id) };
    const text = await hook("stop", id, fields);
    if (!text) return;
    sentBack.add(id);
    await client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text }] } });
  };

  return {
    // The system prompt is built anew for each request, so the brief is added to each.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const text = sessionID && (await brief(sessionID));
      if (text) system.push(text);
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      await brief(sessionID);
      if (parents.has(sessionID)) return;
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      const text = await hook("prompt", sessionID, { prompt });
      if (!text) return;
      // Parts are ordered by id, and this one follows the user's.
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}ldd`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "tool.execute.before": async (call, { args }) => {
      const refusal = await aroundTool(call, args, "command", "write");
      if (refusal) throw new Error(refusal);
    },
    "tool.execute.after": async (call, result) => {
      const text = await aroundTool(call, call.args, "failure", "edit", result);
      if (text) result.output += `\n\n${text}`;
    },
    event: async ({ event: { type, properties } }) => {
      const { info, sessionID, error } = properties ?? {};
      if (type === "session.created" && info.parentID) {
        parents.set(info.id, parents.get(info.parentID) ?? info.parentID);
      } else if (type === "session.compacted") {
        briefs.delete(sessionID);
      } else if (type === "session.error" && error?.name === "MessageAbortedError") {
        interrupted.add(sessionID);
      } else if (type === "session.idle" && !parents.has(sessionID)) {
        await stop(sessionID).catch(() => {});
      }
    },
  };
};
