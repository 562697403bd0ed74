package keypair

import (
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

// A larger key would let one tenant's handshakes take a dispatcher's processor.
const minRSABits, maxRSABits = 2048, 8192

type publicKey interface {
	Equal(other crypto.PublicKey) bool
}

type key struct {
	private crypto.Signer
	public  publicKey
}

func parseKey(text string) (key, error) {
	found := blocks(text, "PRIVATE KEY")
	if len(found) == 0 {
		return key{}, errors.New("must be PEM with a PRIVATE KEY block")
	}
	block := found[0]
	if strings.Contains(block.Type+block.Headers["Proc-Type"], "ENCRYPTED") {
		return key{}, errors.New("is encrypted; remove its passphrase with `openssl pkey`")
	}
	private, ok := parseDER(block.Bytes).(crypto.Signer)
	if !ok {
		return key{}, errors.New("is not an RSA, ECDSA or Ed25519 key in PKCS #8, PKCS #1 or SEC 1 form")
	}
	if k, ok := private.(*rsa.PrivateKey); ok && (k.N.BitLen() < minRSABits || k.N.BitLen() > maxRSABits) {
		return key{}, fmt.Errorf("is an RSA key of %d bits, and must have %d to %d", k.N.BitLen(), minRSABits, maxRSABits)
	}
	return key{private: private, public: private.Public().(publicKey)}, nil //nolint:forcetypeassert // Package crypto promises it.
}

// parseDER tries every form, since tools label them loosely. It returns nil if none fits.
func parseDER(der []byte) any {
	if k, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return k
	}
	if k, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return k
	}
	if k, err := x509.ParseECPrivateKey(der); err == nil {
		return k
	}
	return nil
}
