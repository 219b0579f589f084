package payload

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/ignitegen/ignitegen/internal/spec"
)

const metadataToken = "metadata-marker=="

var roleLogin = aws.Credentials{AccessKeyID: "ASIAEXAMPLE", SecretAccessKey: "key/marker+1", SessionToken: "session/marker+2=="}

var loginJSON = fmt.Sprintf(`{
  "Code" : "Success",
  "Type" : "AWS-HMAC",
  "AccessKeyId" : %q,
  "SecretAccessKey" : %q,
  "Token" : %q,
  "Expiration" : "2030-01-01T00:00:00Z"
}`, roleLogin.AccessKeyID, roleLogin.SecretAccessKey, roleLogin.SessionToken)

// serveMetadata starts an IMDSv2 mock, and returns the variable that names it.
func serveMetadata(t *testing.T, login http.HandlerFunc) string {
	t.Helper()
	const roles = "GET /latest/meta-data/iam/security-credentials/"
	mux := http.NewServeMux()
	mux.Handle("PUT /latest/api/token", reply(metadataToken))
	mux.Handle(roles+"{$}", reply("workers"))
	mux.Handle(roles+"workers", login)
	return "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + serve(t, func(w http.ResponseWriter, r *http.Request) {
		asksForToken := r.Method == http.MethodPut && r.Header.Get("X-aws-ec2-metadata-token-ttl-seconds") != ""
		if !asksForToken && r.Header.Get("X-aws-ec2-metadata-token") != metadataToken {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}) + "/"
}

// signedS3 serves the agent only if the request is signed as the AWS SDK would sign it.
func signedS3(w http.ResponseWriter, r *http.Request) {
	signedAt, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	want := &http.Request{Method: r.Method, URL: r.URL, Host: r.Host, Header: http.Header{"X-Amz-Content-Sha256": {digestOf("")}}}
	if err == nil {
		err = v4.NewSigner().SignHTTP(r.Context(), roleLogin, want, digestOf(""), "s3", "eu-west-1", signedAt)
	}
	if err != nil || r.Header.Get("Authorization") != want.Header.Get("Authorization") {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	reply(fakeAgent)(w, r)
}

func TestScriptSignsWithTheInstanceRole(t *testing.T) {
	for name, login := range map[string]string{
		"as EC2 writes it":          loginJSON,
		"one line, slashes escaped": strings.NewReplacer("\n", "", " ", "", "/", `\/`).Replace(loginJSON),
	} {
		t.Run(name, func(t *testing.T) {
			wantJoin(t, loopbackScript(t, spec.ProviderAWS, serve(t, signedS3)), serveMetadata(t, reply(login)))
		})
	}
}

func TestScriptProxiesS3ButNotMetadata(t *testing.T) {
	wantJoin(t, loopbackScript(t, spec.ProviderAWS, serveNothing(t)),
		serveMetadata(t, reply(loginJSON)), "http_proxy="+serve(t, signedS3))
}

func TestScriptKeepsCredentialsOutOfArgumentsAndOutput(t *testing.T) {
	curl, err := exec.LookPath("curl")
	must(t, err)
	dir := t.TempDir()
	log := filepath.Join(dir, "arguments")
	recorder := fmt.Sprintf("#!/bin/sh\n{ echo \"$*\"; env; } >>%s\nexec %s \"$@\"\n", shellQuote(log), shellQuote(curl))
	must(t, os.WriteFile(filepath.Join(dir, "curl"), []byte(recorder), 0o755))

	output := wantFailure(t, loopbackScript(t, spec.ProviderAWS, serve(t, http.NotFound)),
		serveMetadata(t, reply(loginJSON)), "PATH="+dir+":"+os.Getenv("PATH"))
	arguments, err := os.ReadFile(log)
	must(t, err)
	wantContains(t, string(arguments), "--aws-sigv4")
	if shown := output + string(arguments); strings.Contains(shown, "marker") {
		t.Errorf("a credential shows in:\n%s", shown)
	}
}

func TestScriptExplainsMissingCredentials(t *testing.T) {
	for name, login := range map[string]http.HandlerFunc{
		"no role":        http.NotFound,
		"error as a 200": reply(`{"Code": "AssumeRoleUnauthorizedAccess"}`),
	} {
		t.Run(name, func(t *testing.T) {
			output := wantFailure(t, loopbackScript(t, spec.ProviderAWS, serveNothing(t)), serveMetadata(t, login))
			wantContains(t, output, "no role credentials", "instance profile")
		})
	}
}
