// Who is signed in. It lives outside React, since a link, a form, another tab and the server can each change it.
import { type Client, createClient, type Me, type ThroughlineError } from "throughline";
import { clearDrafts } from "throughline/ui";
import { Stored } from "./stored.ts";

export interface SignedIn {
  kind: "signed-in";
  client: Client;
  me: Me;
  /** False if a cookie identifies the user, which the page cannot take back. */
  hasToken: boolean;
}

export type Session = SignedIn | { kind: "checking" } | { kind: "signed-out"; problem?: string };

const JWT = /^[\w-]+\.[\w-]+\.[\w-]*$/;
const EXPIRED = "Your session has ended. Sign in again to go on.";

const storedToken = new Stored("token");
const listeners = new Set<() => void>();
let session: Session = { kind: "checking" };
let lastUser: string | undefined;
/** Only the latest attempt to sign in counts. */
let attempts = 0;

export function getSession(): Session {
  return session;
}

export function watchSession(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function become(next: Session): void {
  if (session.kind === "signed-in") session.client.close();
  if (next.kind === "signed-in") {
    if (lastUser !== undefined && lastUser !== next.me.userId) clearDrafts();
    lastUser = next.me.userId;
  }
  session = next;
  for (const listener of listeners) listener();
}

/** Tries each token in turn, where null stands for the cookie, and keeps the first that the server takes. */
async function signInWithAny(tokens: (string | null)[], problem?: string): Promise<void> {
  const attempt = ++attempts;
  for (const token of new Set(tokens)) {
    const client = createClient({ url: "", token: token ?? undefined });
    const outcome = await client.me().catch((error: ThroughlineError) => error);
    if (attempt !== attempts) return client.close();
    if (!(outcome instanceof Error)) {
      if (token) storedToken.set(token);
      become({ kind: "signed-in", client, me: outcome, hasToken: token !== null });
      client.connection$.subscribe((status) => status === "unauthorized" && expire(token));
      return;
    }
    client.close();
    if (outcome.status !== 401) return become({ kind: "signed-out", problem: `Cannot sign in: ${outcome.message}` });
    if (token) problem ??= token === storedToken.get() ? EXPIRED : `That token was refused: ${outcome.message}`;
  }
  become({ kind: "signed-out", problem });
}

function expire(token: string | null): void {
  // What was just refused is not tried again, or the page would loop.
  signInWithAny(
    [storedToken.get(), null].filter((other) => other !== token),
    EXPIRED,
  );
}

/** Takes a token, or a whole sign-in link. One that is refused leaves the earlier sign-in in force. */
export function signIn(text: string): Promise<void> {
  const token = text.trim().replace(/^.*#token=|^Bearer\s+/i, "");
  const others = [storedToken.get(), null];
  if (JWT.test(token)) return signInWithAny([token, ...others]);
  return signInWithAny(others, "That is not a token. A token is three runs of characters, joined by dots.");
}

export function signOut(): void {
  attempts++;
  storedToken.set(null);
  clearDrafts();
  history.replaceState(null, "", "/");
  become({ kind: "signed-out" });
}

function takeTokenFromAddress(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  history.replaceState(null, "", location.pathname + location.search);
  signIn(token);
  return true;
}

export function startSession(): void {
  addEventListener("hashchange", takeTokenFromAddress);
  storedToken.watch(() => {
    if (storedToken.get() === null) clearDrafts();
    signInWithAny([storedToken.get(), null]);
  });
  if (!takeTokenFromAddress()) signInWithAny([storedToken.get(), null]);
}
