package webhooks

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/keypair"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
)

const maxOAuthBytes = 4 << 10

// fieldsOf lists the fields of auth that each type takes.
var fieldsOf = map[api.AuthType][]string{
	api.AuthTypeStandardWebhooks: {"secret", "algorithm"},
	api.AuthTypeHmac:             {"secret"},
	api.AuthTypeOauth2:           {"tokenUrl", "clientId", "clientSecret", "scope", "reuseToken"},
	api.AuthTypeMtls:             {"certificate", "privateKey"},
}

// AuthFields lists the fields of auth that a type takes, beside the type itself.
func AuthFields(t api.AuthType) []string { return slices.Clone(fieldsOf[t]) }

// reviseCredentials applies a patch's auth and headers. Whoever can change a URL must not
// thereby be sent secrets that they could not read.
func (s *Service) reviseCredentials(caller access.Caller, d *draft, formerURL string, p Patch) error {
	const again = "must be given again for a URL on a new origin"
	moved := !p.creates && !egress.SameOrigin(formerURL, d.URL)
	if moved && len(d.credentials.GetHeaders()) > 0 && !p.has("headers") {
		return problem.Invalid("headers", again)
	}
	if moved && d.credentials.GetOauth2() != nil && (!p.has("auth") || keepsClientSecret(p.Auth)) {
		return problem.Invalid("auth.clientSecret", again)
	}
	if p.has("auth") {
		if err := s.setAuth(d, p.Auth); err != nil {
			return err
		}
	}
	if mtls := d.credentials.GetMtls(); mtls != nil && !caller.IsPlatform() {
		switch usesPlatform := mtls.GetCurrent() == nil; {
		case usesPlatform && p.has("auth"):
			return access.Forbidden("is required: only admin and gateway keys may choose the platform's certificate").At("auth.certificate")
		case usesPlatform && d.URL != formerURL:
			return access.Forbidden("only admin and gateway keys may change it on a webhook that uses the platform's certificate").At("url")
		case d.URL != formerURL:
			// Else a tenant could aim the platform's certificate by rotating to one that is refused.
			mtls.PreviousIsPlatform = false
		}
	}
	merge(&d.credentials.Headers, p.Headers, p.resets("headers"), nil)
	return egress.CheckHeaders("headers", d.credentials.GetHeaders(), d.credentials.GetOauth2() != nil)
}

func keepsClientSecret(a *api.Auth) bool {
	return a != nil && a.Type == api.AuthTypeOauth2 && a.ClientSecret == nil
}

func (s *Service) setAuth(d *draft, auth *api.Auth) error {
	a := api.Value(auth, api.Auth{Type: api.AuthTypeStandardWebhooks})
	offered, choices := slices.Contains(s.Policy.AuthTypes, string(a.Type)), strings.Join(s.Policy.AuthTypes, ", ")
	switch {
	case auth == nil && (d.profile.RequiresAuth || !offered):
		return problem.Invalid("auth", "is required, with one of the types: %s", choices)
	case !offered:
		return problem.Invalid("auth.type", "must be one of: %s", choices)
	}
	err := checkApplies("auth.", a.Type, fieldsOf[a.Type],
		field{"secret", a.Secret != nil}, field{"algorithm", a.Algorithm != nil},
		field{"tokenUrl", a.TokenURL != nil}, field{"clientId", a.ClientID != nil}, field{"clientSecret", a.ClientSecret != nil},
		field{"scope", a.Scope != nil}, field{"reuseToken", a.ReuseToken != nil},
		field{"certificate", a.Certificate != nil}, field{"privateKey", a.PrivateKey != nil})
	if err != nil {
		return err
	}
	switch a.Type {
	case api.AuthTypeStandardWebhooks:
		return d.setSigningKey("auth.", a.Secret, signing.Algorithm(api.Value(a.Algorithm, "")))
	case api.AuthTypeHmac:
		return d.setBodyKey("auth.", a.Secret)
	case api.AuthTypeOauth2:
		return d.setClient(s.Policy.Egress, a)
	default:
		if a.Certificate == nil && a.PrivateKey == nil {
			d.credentials.Method = &wire.Credentials_Mtls{Mtls: &wire.Mtls{}}
			return nil
		}
		return d.setCertificate("auth.", a.Certificate, a.PrivateKey)
	}
}

func checkApplies(prefix string, t api.AuthType, applicable []string, fields ...field) error {
	for _, name := range given(fields...) {
		if !slices.Contains(applicable, name) {
			return problem.Invalid(prefix+name, "does not apply to %s", t)
		}
	}
	return nil
}

// setSigningKey takes the algorithm from the secret if none is asked for.
func (d *draft) setSigningKey(prefix string, secret *string, algorithm signing.Algorithm) error {
	if !slices.Contains([]signing.Algorithm{"", signing.HMACSHA256, signing.Ed25519}, algorithm) {
		return problem.Invalid(prefix+"algorithm", "must be %s or %s", signing.HMACSHA256, signing.Ed25519)
	}
	if secret == nil {
		secret = new(signing.Generate(cmp.Or(algorithm, signing.HMACSHA256)))
		// A receiver verifies ed25519 with the public key. The private one would only let it forge.
		if algorithm != signing.Ed25519 {
			d.generated = *secret
		}
	}
	key, err := signing.ParseKey(*secret)
	if err != nil {
		return problem.Invalid(prefix+"secret", "%v", err)
	}
	if algorithm != "" && key.Algorithm() != algorithm {
		return problem.Invalid(prefix+"secret", "is a key for %s, not %s", key.Algorithm(), algorithm)
	}
	d.credentials.Method = &wire.Credentials_StandardWebhooks{StandardWebhooks: &wire.StandardWebhooks{Secret: *secret}}
	return nil
}

func (d *draft) setBodyKey(prefix string, secret *string) error {
	if secret == nil {
		d.generated = signing.GenerateBodySecret()
		secret = &d.generated
	}
	if _, err := signing.ParseBodyKey(*secret); err != nil {
		return problem.Invalid(prefix+"secret", "%v", err)
	}
	d.credentials.Method = &wire.Credentials_Hmac{Hmac: &wire.Hmac{Secret: *secret}}
	return nil
}

// setClient keeps the client's secret, if none is given, for as long as the token URL and the client stay.
func (d *draft) setClient(policy egress.Policy, a api.Auth) error {
	client := &wire.OAuth2{
		TokenUrl: api.Value(a.TokenURL, ""), ClientId: api.Value(a.ClientID, ""), ClientSecret: api.Value(a.ClientSecret, ""),
		Scope: api.Value(a.Scope, ""), ReuseToken: api.Value(a.ReuseToken, false),
	}
	former := d.credentials.GetOauth2()
	if a.ClientSecret == nil && former.GetTokenUrl() == client.GetTokenUrl() && former.GetClientId() == client.GetClientId() {
		client.ClientSecret = former.GetClientSecret()
	}
	switch {
	case client.GetTokenUrl() == "":
		return problem.Invalid("auth.tokenUrl", "is required")
	case client.GetClientId() == "":
		return problem.Invalid("auth.clientId", "is required")
	case client.GetClientSecret() == "":
		return problem.Invalid("auth.clientSecret", "is required, and must be given again with a new tokenUrl or clientId")
	}
	d.credentials.Method = &wire.Credentials_Oauth2{Oauth2: client}
	return cmp.Or(
		policy.CheckURL("auth.tokenUrl", client.GetTokenUrl()),
		database.CheckText("auth.clientId", client.GetClientId(), maxOAuthBytes),
		database.CheckText("auth.clientSecret", client.GetClientSecret(), maxOAuthBytes),
		database.CheckText("auth.scope", client.GetScope(), maxOAuthBytes),
	)
}

func (d *draft) setCertificate(prefix string, certificate, privateKey *string) error {
	switch {
	case certificate == nil:
		return problem.Invalid(prefix+"certificate", "is required")
	case privateKey == nil:
		return problem.Invalid(prefix+"privateKey", "is required with a certificate")
	}
	if _, err := keypair.Accept(prefix, *certificate, *privateKey, time.Now()); err != nil {
		return err
	}
	d.credentials.Method = &wire.Credentials_Mtls{Mtls: &wire.Mtls{Current: &wire.KeyPair{Certificate: *certificate, PrivateKey: *privateKey}}}
	return nil
}

// seal turns the draft's credentials into what is stored: the sealed whole, and the part that may be shown.
func (s *Service) seal(d *draft) (err error) {
	d.HeaderNames = append([]string{}, slices.Sorted(maps.Keys(d.credentials.GetHeaders()))...)
	if d.Auth, err = describe(d.credentials); err != nil {
		return err
	}
	d.SealedCredentials, err = s.Keyring.SealCredentials(d.ID.String(), d.credentials)
	return err
}

func describe(c *wire.Credentials) (info api.AuthInfo, err error) {
	switch method := c.GetMethod().(type) {
	case *wire.Credentials_StandardWebhooks:
		key, err := signing.ParseKey(method.StandardWebhooks.GetSecret())
		if err != nil {
			return info, err
		}
		info = api.AuthInfo{Type: api.AuthTypeStandardWebhooks, Algorithm: new(string(key.Algorithm())), PublicKey: api.Optional(key.PublicKey())}
		if end := method.StandardWebhooks.GetPreviousExpiresAt(); end != nil {
			info.PreviousExpiresAt = new(api.Time(end.AsTime()))
		}
	case *wire.Credentials_Hmac:
		info.Type = api.AuthTypeHmac
	case *wire.Credentials_Oauth2:
		o := method.Oauth2
		info = api.AuthInfo{
			Type: api.AuthTypeOauth2, TokenURL: &o.TokenUrl, ClientID: &o.ClientId, Scope: api.Optional(o.GetScope()), ReuseToken: &o.ReuseToken,
		}
	case *wire.Credentials_Mtls:
		info = api.AuthInfo{
			Type: api.AuthTypeMtls, PlatformCertificate: new(method.Mtls.GetCurrent() == nil),
			PreviousPlatformCertificate: api.Optional(method.Mtls.GetPreviousIsPlatform()),
		}
		if info.Certificate, err = describePair(method.Mtls.GetCurrent()); err == nil {
			info.PreviousCertificate, err = describePair(method.Mtls.GetPrevious())
		}
	}
	return info, err
}

func describePair(stored *wire.KeyPair) (*api.CertificateInfo, error) {
	if stored == nil {
		return nil, nil
	}
	pair, err := keypair.Parse(stored.GetCertificate(), stored.GetPrivateKey())
	if err != nil {
		return nil, err
	}
	// PostgreSQL cannot look into JSON that holds a NUL. This is its escape in a distinguished name.
	subject := strings.ReplaceAll(pair.Subject(), "\x00", `\00`)
	return &api.CertificateInfo{Subject: subject, Fingerprint: pair.Fingerprint(), ExpiresAt: api.Time(pair.ExpiresAt())}, nil
}
