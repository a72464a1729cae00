package access

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

var renewalBackoff = backoff.Exponential{Min: 5 * time.Second, Max: 5 * time.Minute}

// Populate adds to a new topology what the credential plug-ins fetch for it, such as Hadoop's delegation tokens.
// They fetch them for the principal that has logged in, and never for an owner that the client has only claimed.
func (c *Credentials) Populate(caller auth.Caller, s *admission.Submission) error {
	if !c.Plugins.Has(conf.CredentialPlugin) {
		return nil
	}
	all, err := c.Plugins.PopulateCredentials(auth.WithCaller(c.Term.Context(), caller), s.Credentials, s.Conf, s.Base.Principal)
	if err != nil {
		return admission.Invalid(fmt.Errorf("the topology is refused, since a class in %s has failed: %w", conf.CredentialPlugins.Name, err))
	}
	s.Credentials = all
	return nil
}

// RunRenewers calls the credential renewers until the term ends. It begins at once, since the credentials may have
// aged under the previous leader, and tries again early after a failure.
func (c *Credentials) RunRenewers() {
	if !c.Plugins.Has(conf.RenewerPlugin) {
		return
	}
	for failures := 0; !c.Term.Ended(); {
		wait, failed := conf.CredentialRenewalSecs.Duration(c.Config), false
		for _, top := range c.Topologies.All() {
			if err := c.renew(top); err != nil && !errors.As(err, new(*storm.NotAliveException)) {
				c.Term.Warn("cannot renew a topology's credentials", err, "topology", top.ID)
				failed = true
			}
		}
		if failed {
			wait = min(wait, renewalBackoff.Delay(failures))
			failures++
		} else {
			failures = 0
		}
		backoff.Sleep(c.Term.Context(), wait)
	}
}

// renew calls the renewers without the write lock, so it stores only the entries that nobody has changed meanwhile.
func (c *Credentials) renew(seen *topologies.Topology) error {
	before := seen.Controls.Credentials
	if len(before) == 0 || c.Term.Ended() {
		return nil
	}
	cfg, err := c.Loader.Conf(seen.Record)
	if err != nil {
		return err
	}
	after, err := c.Plugins.RenewCredentials(c.Term.Context(), before, cfg, seen.Base.Principal)
	if err != nil || maps.Equal(before, after) {
		return err
	}
	return c.Topologies.Modify(topologies.Ref{ID: seen.ID}, func(top *topologies.Topology) error {
		top.Controls.Credentials = mergeRenewed(top.Controls.Credentials, before, after)
		c.Term.Log.Info("credentials renewed", "topology", top.ID)
		return c.Term.StepDownOnError(c.Store.Put(c.Term.Context(), top.ID, top.Controls.Credentials))
	})
}

// mergeRenewed returns the present credentials with the changes from before to after. An entry that is no longer as it
// was before is newer than the renewed one, and stays.
func mergeRenewed(present, before, after map[string]string) map[string]string {
	merged := maps.Collect(maps.All(after))
	for key, value := range present {
		if old, had := before[key]; !had || old != value {
			merged[key] = value
		}
	}
	return merged
}
