package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"coupond/internal/client"
)

// saveProfile profiles coupond for the whole seconds of the trial, if that is wanted.
func (s *session) saveProfile(ctx context.Context) error {
	if s.trial.profile == "" {
		return nil
	}
	pprof := client.New(s.pprofURL, "")
	defer pprof.Close()
	path := fmt.Sprintf("/debug/pprof/profile?seconds=%d", max(s.trial.duration/time.Second, 1))
	resp, err := pprof.Do(ctx, client.Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, resp.Status)
	}
	profile, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(s.trial.profile, profile, 0o600)
}
