package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/gale/gale/internal/conf"
)

// The names of a bucket's keys, in a topology's credentials and in the environment.
const (
	accessKey    = "AWS_ACCESS_KEY_ID"
	secretKey    = "AWS_SECRET_ACCESS_KEY"
	sessionToken = "AWS_SESSION_TOKEN"
)

// bucket is a FileStore on a server that speaks S3 and honours If-None-Match.
type bucket struct {
	client       *minio.Client
	name, prefix string
}

func openBucket(u *url.URL, given map[string]string) (*bucket, error) {
	query := u.Query()
	for option, values := range query {
		if option != "endpoint" && option != "region" && (option != "credentials" || values[0] != "role") {
			return nil, fmt.Errorf("%s has the unknown option %s=%s; it takes endpoint, region and credentials=role", u, option, values[0])
		}
	}
	endpoint, err := url.Parse(cmp.Or(query.Get("endpoint"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, fmt.Errorf("the endpoint of %s must be like https://HOST:PORT", u)
	}
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	if query.Has("credentials") {
		keys = credentials.NewIAM("")
	} else if given[accessKey] != "" {
		keys = credentials.NewStaticV4(given[accessKey], given[secretKey], given[sessionToken])
	}
	client, err := minio.New(endpoint.Host, &minio.Options{Creds: keys, Secure: endpoint.Scheme == "https", Region: query.Get("region")})
	return &bucket{client, u.Host, strings.TrimPrefix(u.Path, "/")}, err
}

// credentialsHint returns advice to append to an error if a bucket has denied access, and "" for any other error.
func credentialsHint(err error) string {
	if minio.ToErrorResponse(err).Code != minio.AccessDenied {
		return ""
	}
	return fmt.Sprintf(" (put %s and %s in the topology's credentials, or list AWS_* in %s)", accessKey, secretKey, conf.WorkerEnvAllowlist.Name)
}

func (b *bucket) key(name string) string { return path.Join(b.prefix, name) }

func (b *bucket) write(ctx context.Context, name string, data []byte, opts minio.PutObjectOptions) error {
	opts.DisableMultipart = true
	_, err := b.client.PutObject(ctx, b.name, b.key(name), bytes.NewReader(data), int64(len(data)), opts)
	return err
}

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	return b.write(ctx, name, data, minio.PutObjectOptions{})
}

func (b *bucket) Create(ctx context.Context, name string, data []byte) error {
	var opts minio.PutObjectOptions
	opts.SetMatchETagExcept("*")
	err := b.write(ctx, name, data, opts)
	if minio.ToErrorResponse(err).Code == minio.PreconditionFailed {
		return fs.ErrExist
	}
	return err
}

func (b *bucket) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.key(name), minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	return readUpTo(body, limit)
}

func (b *bucket) List(ctx context.Context, dir string) (names []string, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: strings.TrimPrefix(b.key(dir)+"/", "/")}) {
		if object.Err != nil {
			return nil, object.Err
		}
		names = append(names, path.Base(object.Key))
	}
	// The iterator just stops when the context ends.
	return names, ctx.Err()
}

func (b *bucket) Remove(ctx context.Context, name string) error {
	if name == "" {
		return nil // A bucket has no empty directories.
	}
	content, err := b.List(ctx, name)
	if err != nil {
		return err
	}
	for _, file := range append(content, "") {
		if err := b.client.RemoveObject(ctx, b.name, b.key(name+"/"+file), minio.RemoveObjectOptions{}); err != nil {
			return err
		}
	}
	return nil
}
