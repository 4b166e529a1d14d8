// Signing in with the administration key, and signing out.
import { couldBeKey, forgetKey, hasKey, keepKey } from "./api.js";
import { $, say } from "./dom.js";

export const isAsking = () => !$("login").hidden;

export function askForKey() {
  say("refusal", hasKey() ? "That is not the administration key." : "");
  forgetKey();
  $("login").hidden = false;
  $("sign-out").hidden = true;
  $("key").select();
}

export function admit() {
  $("login").hidden = true;
  $("key").value = "";
  $("sign-out").hidden = !hasKey();
}

export function onSignIn(refresh) {
  $("login").onsubmit = (event) => {
    event.preventDefault();
    const key = $("key").value.trim();
    if (!couldBeKey(key)) {
      say("refusal", "That cannot be the key. A key has only ASCII letters, digits and signs.");
      return;
    }
    keepKey(key);
    refresh();
  };
}

// A reload leaves none of the shelf's data in the page.
$("sign-out").onclick = () => {
  forgetKey();
  location.replace(location.pathname);
};
