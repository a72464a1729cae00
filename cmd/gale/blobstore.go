package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/blobs"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift/storm"
)

func blobstoreVerb() *cli.Command {
	verb := func(name, args, usage string, minArgs, maxArgs int, action clientAction, flags ...cli.Flag) *cli.Command {
		return &cli.Command{Name: name, ArgsUsage: args, Usage: usage, Flags: flags, Before: wantArgs(minArgs, maxArgs), Action: withClient(action)}
	}
	file := func(usage string) cli.Flag {
		return &cli.StringFlag{Name: "f", Aliases: []string{"file", "FILE"}, Usage: usage}
	}
	factor := func() cli.Flag {
		return &cli.IntFlag{Name: "r", Aliases: []string{"replication-factor"}, Usage: "ask for `COUNT` copies", DefaultText: "the cluster's"}
	}
	const acl = "`ACL`, such as u:ann:rwa,o::r--"
	return &cli.Command{
		Name:  "blobstore",
		Usage: "manage the files that topologies map with topology.blobstore.map",
		Subcommands: []*cli.Command{
			verb("list", "[KEY...]", "print the version and ACL of blobs", 0, -1, listBlobs, jsonFlag()),
			verb("cat", "KEY", "print a blob", 1, 1, catBlob, file("write to `FILE`")),
			verb("create", "KEY", "store a new blob", 1, 1, createBlob, file("read `FILE` in place of stdin"), factor(),
				&cli.StringFlag{Name: "a", Aliases: []string{"acl"}, Usage: "give it this " + acl}),
			verb("update", "KEY", "replace a blob's content, also in running workers", 1, 1, updateBlob, file("read `FILE` in place of stdin")),
			verb("delete", "KEY...", "delete blobs", 1, -1, deleteBlobs),
			verb("set-acl", "KEY", "replace a blob's ACL", 1, 1, setBlobACL, &cli.StringFlag{Name: "s", Aliases: []string{"set"}, Usage: "the new " + acl}),
			verb("replication", "KEY", "print or set a blob's number of copies", 1, 1, replicateBlob, factor(), jsonFlag(),
				&cli.BoolFlag{Name: "read", Usage: "print it"}, &cli.BoolFlag{Name: "update", Usage: "set it to that of -r"}),
		},
	}
}

func aclEntries(acl []storm.AccessControl) []string {
	entries := []string{}
	for _, entry := range acl {
		entries = append(entries, stormwire.FormatACL(entry))
	}
	return entries
}

func aclText(acl []storm.AccessControl) string {
	return "[" + strings.Join(aclEntries(acl), ", ") + "]"
}

type listedBlob struct {
	Key     string   `json:"key"`
	Version int64    `json:"version"`
	ACL     []string `json:"acl"`
}

func listBlobs(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	found, missing, err := blobs.List(ctx, nimbus, c.Args().Slice())
	// As in Storm, a missing blob is no failure.
	for _, key := range missing {
		fmt.Fprintln(c.App.ErrWriter, key, "NOT FOUND")
	}
	if err != nil {
		return err
	}
	var text strings.Builder
	listed := []listedBlob{}
	for _, blob := range found {
		listed = append(listed, listedBlob{blob.Key, blob.Version, aclEntries(blob.ACL)})
		fmt.Fprintln(&text, blob.Key, blob.Version, aclText(blob.ACL))
	}
	return output(c, listed, text.String())
}

func catBlob(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	if file := c.String("f"); file != "" {
		return blobs.Download(ctx, nimbus, c.Args().First(), file)
	}
	return nimbus.ReadBlob(ctx, c.Args().First(), c.App.Writer)
}

// withContent passes the file of -f, or else stdin, to use.
func withContent(c *cli.Context, use func(io.Reader) error) error {
	content := c.App.Reader
	if c.IsSet("f") {
		f, err := os.Open(c.String("f"))
		if err != nil {
			return err
		}
		defer f.Close()
		content = f
	}
	// A read of the terminal cannot be cancelled, but a read of this pipe can, so Ctrl-C ends the wait.
	r, w := io.Pipe()
	defer r.Close()
	defer context.AfterFunc(c.Context, func() { w.CloseWithError(context.Cause(c.Context)) })()
	go func() {
		_, err := io.CopyBuffer(w, struct{ io.Reader }{content}, make([]byte, 1<<20))
		w.CloseWithError(err)
	}()
	return use(r)
}

func createBlob(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	acl, badACL := stormwire.ParseACL(c.String("a"))
	factor, err := intFlag(c, "r", 1)
	if err := errors.Join(badACL, err); err != nil {
		return err
	}
	key, meta := c.Args().First(), storm.SettableBlobMeta{ACL: acl}
	if factor != nil {
		meta.ReplicationFactor = *factor
	}
	err = withContent(c, func(content io.Reader) error { return nimbus.CreateBlob(ctx, key, meta, content) })
	return printOutcome(c, err, "Successfully created %s", key)
}

func updateBlob(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	key := c.Args().First()
	err := withContent(c, func(content io.Reader) error { return nimbus.UpdateBlob(ctx, key, content) })
	return printOutcome(c, err, "Successfully updated %s", key)
}

func deleteBlobs(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	for _, key := range c.Args().Slice() {
		_, err := storm.DeleteBlob.Call(ctx, nimbus, storm.KeyArgs{Key: key})
		if err := printOutcome(c, err, "deleted %s", key); err != nil {
			return err
		}
	}
	return nil
}

func setBlobACL(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	key := c.Args().First()
	acl, err := stormwire.ParseACL(c.String("s"))
	if err != nil {
		return err
	}
	acl, err = blobs.SetACL(ctx, nimbus, key, acl)
	return printOutcome(c, err, "Setting ACL for %s to %s", key, aclText(acl))
}

func replicateBlob(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	factor, err := intFlag(c, "r", 1)
	copies, text := int32(0), "Current replication factor"
	switch {
	case err != nil:
	case c.Bool("read") == c.Bool("update") || c.Bool("update") != (factor != nil):
		err = errors.New("give either --read, or --update with -r COUNT")
	case c.Bool("read"):
		copies, err = storm.GetBlobReplication.Call(ctx, nimbus, storm.KeyArgs{Key: c.Args().First()})
	default:
		text = "Replication factor is set to"
		copies, err = storm.UpdateBlobReplication.Call(ctx, nimbus, storm.ReplicationArgs{Key: c.Args().First(), Replication: *factor})
	}
	if err != nil {
		return err
	}
	return output(c, copies, fmt.Sprintln(text, copies))
}
