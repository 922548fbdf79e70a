package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

const certificateLife = 30 * 24 * time.Hour

// Trust is what a client needs to verify a server that was started with TLS.
// Without TLS it is empty.
type Trust struct {
	// CAFile is the PEM file of an authority made for this server alone.
	CAFile string
	roots  *x509.CertPool
	// serverFile holds the server's key and certificate together, a form that
	// all our servers accept.
	serverFile string
}

// TLSConfig trusts CAFile. It is nil for a server without TLS.
func (t Trust) TLSConfig() *tls.Config {
	if t.roots == nil {
		return nil
	}
	return &tls.Config{RootCAs: t.roots, ServerName: "localhost", MinVersion: tls.VersionTLS12}
}

// issueCertificate makes an authority and a loopback certificate signed by it.
func issueCertificate(dir string) (Trust, error) {
	return issueCertificateFor(dir, []net.IP{net.ParseIP(loopback)})
}

// issueCertificateFor is issueCertificate for "localhost" and just these addresses.
func issueCertificateFor(dir string, ips []net.IP) (Trust, error) {
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, keyErr); err != nil {
		return Trust{}, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(certificateLife)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "coupond testbed authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	server := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, NotBefore: from, NotAfter: until,
		DNSNames: []string{"localhost"}, IPAddresses: ips,
		KeyUsage: x509.KeyUsageDigitalSignature,
	}
	caDER, caErr := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	serverDER, serverErr := x509.CreateCertificate(rand.Reader, server, ca, key.Public(), caKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(caErr, serverErr, keyErr); err != nil {
		return Trust{}, err
	}

	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	caPEM := encode("CERTIFICATE", caDER)
	trust := Trust{CAFile: filepath.Join(dir, "ca.pem"), serverFile: filepath.Join(dir, "server.pem"), roots: x509.NewCertPool()}
	trust.roots.AppendCertsFromPEM(caPEM)
	return trust, errors.Join(
		os.WriteFile(trust.CAFile, caPEM, 0o600),
		os.WriteFile(trust.serverFile, append(encode("PRIVATE KEY", keyDER), encode("CERTIFICATE", serverDER)...), 0o600),
	)
}
