package seal

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// SealCredentials seals credentials so that they open for this webhook alone.
func (r *Keyring) SealCredentials(webhookID string, credentials *wire.Credentials) ([]byte, error) {
	plaintext, err := proto.Marshal(credentials)
	if err != nil {
		return nil, fmt.Errorf("encode the credentials of webhook %s: %w", webhookID, err)
	}
	return r.Seal(plaintext, []byte(webhookID)), nil
}

// OpenCredentials is the inverse of [Keyring.SealCredentials].
func (r *Keyring) OpenCredentials(webhookID string, sealed []byte) (*wire.Credentials, error) {
	plaintext, err := r.Open(sealed, []byte(webhookID))
	if err != nil {
		return nil, fmt.Errorf("open the credentials of webhook %s: %w", webhookID, err)
	}
	var credentials wire.Credentials
	if err := proto.Unmarshal(plaintext, &credentials); err != nil {
		return nil, fmt.Errorf("decode the credentials of webhook %s: %w", webhookID, err)
	}
	return &credentials, nil
}
