package audit

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

// KeyVariable names the variable through which CI supplies a private key.
const KeyVariable = "BELAY_AUDIT_KEY"

// KeyFile is where the installation's private key is kept.
func KeyFile(home string) string { return filepath.Join(home, "audit.key") }

// NewKey returns a new private key in PEM, as `openssl genpkey -algorithm ed25519` would.
func NewKey() string {
	_, key, _ := ed25519.GenerateKey(nil)      // The system's randomness can't fail,
	der, _ := x509.MarshalPKCS8PrivateKey(key) // nor can a known type of key.
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// InstallationKey reads the installation's key, which it makes on first use.
func InstallationKey(home string) (ed25519.PrivateKey, error) {
	path := KeyFile(home)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = createKey(path)
	}
	if err != nil {
		return nil, err
	}
	key, err := ParsePrivateKey(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// createKey makes sure that processes which start together end up with the same key.
func createKey(path string) ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if text, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	key := NewKey()
	return []byte(key), atomic.WriteFile(path, strings.NewReader(key))
}

// ParsePrivateKey reads an Ed25519 key in PKCS #8: PEM, or just its line of base64.
func ParsePrivateKey(text string) (ed25519.PrivateKey, error) {
	parsed, _ := x509.ParsePKCS8PrivateKey(keyBytes(text))
	if key, ok := parsed.(ed25519.PrivateKey); ok {
		return key, nil
	}
	return nil, errors.New("not an Ed25519 private key in PEM; `belay audit keygen` makes one")
}

// ParsePublicKey reads an Ed25519 public key, in PEM or as FormatKey writes it. Given a private key,
// it returns the public half.
func ParsePublicKey(text string) (ed25519.PublicKey, error) {
	parsed, _ := x509.ParsePKIXPublicKey(keyBytes(text))
	if key, ok := parsed.(ed25519.PublicKey); ok {
		return key, nil
	}
	if key, err := ParsePrivateKey(text); err == nil {
		return PublicKey(key), nil
	}
	return nil, errors.New("not an Ed25519 public key; `belay audit key` prints one")
}

// PublicKey returns the public half of key.
func PublicKey(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

// FormatKey writes a public key on one line, which is the body of its PEM.
func FormatKey(key ed25519.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key) // A known type of key can't fail.
	return base64.StdEncoding.EncodeToString(der)
}

func keyBytes(text string) []byte {
	text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	if block, _ := pem.Decode([]byte(text)); block != nil {
		return block.Bytes
	}
	der, _ := base64.StdEncoding.DecodeString(text)
	return der
}
