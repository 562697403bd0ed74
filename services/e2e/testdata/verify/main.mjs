// Prints the documented code's verdict on each request of the standard input.
import { json } from "node:stream/consumers";
import { verifyHmac, verifyStandard } from "./webhook.mjs";

/** @type {{hmac: boolean, secret: string, headers: Record<string, string>, body: string}[]} */
const requests = await json(process.stdin);
for (const { hmac, secret, headers, body } of requests) {
  console.log(String((hmac ? verifyHmac : verifyStandard)(secret, headers, Buffer.from(body, "base64"))));
}
