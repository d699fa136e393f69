// Buttons that change installed skills, through the plan and the approval that the terminal has.

/** @import { Child, Scope, Session } from "./types.js" */

/**
 * Nothing for a viewer who may not change installed skills.
 * @param {Session} _session
 * @param {"update" | "enable" | "disable" | "route" | "unroute" | "sync" | "restore" | "remove" | "adopt" | "undo"} _action
 * @param {{ scope: Scope, names?: string[] }} _subject
 * @returns {Child}
 */
export function actionButton(_session, _action, _subject) {
  return null;
}
