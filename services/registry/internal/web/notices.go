package web

// Notice names what a change has done. An address carries only the name, so nobody can put words on a page with a link.
type Notice string

// The notices.
const (
	Created   Notice = "created"
	Saved     Notice = "saved"
	Rotated   Notice = "rotated"
	Deleted   Notice = "deleted"
	Replayed  Notice = "replayed"
	Discarded Notice = "discarded"
	Revoked   Notice = "revoked"
	Erased    Notice = "erased"
)

var notices = map[Notice]string{
	Created:   "The webhook is ready. It gets the events that happen from now on.",
	Saved:     "Your change is saved.",
	Rotated:   "The new credentials are in use.",
	Deleted:   "The webhook is deleted.",
	Replayed:  "The delivery is being sent again.",
	Discarded: "The dead letter is discarded.",
	Revoked:   "The key is revoked.",
	Erased:    "The tenant is deleted, with its webhooks, keys and history.",
}
