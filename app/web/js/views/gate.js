// What stands before the page: the wait for the server, and signing in.

import { state, watch } from "../state/store.js";
import { signIn } from "../state/sync.js";
import { closeSheets } from "../ui/dialogs.js";
import { $ } from "../ui/dom.js";

function drawGate() {
  const { gate } = state;
  $("#app").hidden = Boolean(gate);
  $("#gate").hidden = !gate;
  if (!gate) return;
  closeSheets();
  document.title = "likethese";
  $("#sign-in").hidden = !gate.signIn;
  $("#gate-status").hidden = gate.signIn;
  $(gate.signIn ? "#sign-in-error" : "#gate-status").textContent = gate.message;
  if (gate.signIn) $("#key").focus();
}

export function setUpGate() {
  watch(drawGate, () => [state.gate]);
  $("#sign-in").onsubmit = async (event) => {
    event.preventDefault();
    try {
      await signIn($("#key").value.trim());
      $("#key").value = "";
    } catch (error) {
      $("#sign-in-error").textContent = error.message;
      $("#key").select();
    }
  };
}
