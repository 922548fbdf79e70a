package store

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// sslMode is MySQL's --ssl-mode. The modes go from weakest to strongest.
type sslMode int

const (
	sslDisabled  sslMode = iota
	sslPreferred         // TLS if the server has it
	sslRequired          // TLS, with any certificate
	sslVerifyCA          // a certificate from a trusted authority, for any host
	sslVerifyIdentity
)

// sslParams has the ways in which other clients' URLs ask for TLS, as providers hand
// them out. Names and values are in the form that [plain] gives.
var sslParams = map[string]map[string]sslMode{
	"sslmode": {
		"disabled": sslDisabled, "disable": sslDisabled,
		"preferred": sslPreferred, "prefer": sslPreferred,
		"required": sslRequired, "require": sslRequired,
		"verifyca":       sslVerifyCA,
		"verifyidentity": sslVerifyIdentity, "verifyfull": sslVerifyIdentity,
	},
	"ssl":                     {"false": sslDisabled, "true": sslVerifyIdentity},
	"usessl":                  {"false": sslDisabled, "true": sslRequired},
	"requiressl":              {"false": sslDisabled, "true": sslRequired},
	"verifyservercertificate": {"false": sslDisabled, "true": sslVerifyCA},
}

var aboutTLS = regexp.MustCompile(`ssl|tls|certificate|truststore|keystore`)

func plain(word string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(word))
}

// setTLS gives cfg the strongest TLS that the DSN or the roots ask for.
func setTLS(cfg *mysql.Config, roots *x509.CertPool) error {
	mode, err := takeSSLMode(cfg)
	if err != nil {
		return err
	}
	if roots != nil && mode != sslVerifyCA {
		mode = sslVerifyIdentity
	}
	switch mode {
	case sslDisabled:
		return nil
	case sslPreferred, sslRequired:
		cfg.TLS = &tls.Config{InsecureSkipVerify: true}
	case sslVerifyCA:
		cfg.TLS = &tls.Config{InsecureSkipVerify: true, VerifyConnection: signedBy(roots)}
	case sslVerifyIdentity:
		cfg.TLS = &tls.Config{RootCAs: roots}
	}
	cfg.AllowFallbackToPlaintext = mode == sslPreferred
	return nil
}

// takeSSLMode removes the parameters about TLS that the driver does not know. It would
// log in without TLS, and then send them to the server as variables.
func takeSSLMode(cfg *mysql.Config) (sslMode, error) {
	strongest := driverSSLMode(cfg)
	for name, value := range cfg.Params {
		if !aboutTLS.MatchString(plain(name)) {
			continue
		}
		mode, known := sslParams[plain(name)][plain(value)]
		if !known {
			return 0, fmt.Errorf("has a value of %q that coupond cannot honour; use ssl-mode=DISABLED, PREFERRED, REQUIRED, "+
				"VERIFY_CA or VERIFY_IDENTITY, and --mysql-ca for an authority's file", name)
		}
		strongest = max(strongest, mode)
		delete(cfg.Params, name)
	}
	return strongest, nil
}

// driverSSLMode is what the driver has made of its own parameter, tls.
func driverSSLMode(cfg *mysql.Config) sslMode {
	switch {
	case cfg.TLS == nil:
		return sslDisabled
	case !cfg.TLS.InsecureSkipVerify:
		return sslVerifyIdentity
	case cfg.AllowFallbackToPlaintext:
		return sslPreferred
	}
	return sslRequired
}

// signedBy checks a server's certificate but not its name. Nil roots are the system's.
func signedBy(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
