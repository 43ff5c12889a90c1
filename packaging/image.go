package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"
)

// A descriptor points to a blob of an image, as the OCI image specification defines it.
type descriptor struct {
	MediaType   string            `json:"mediaType"`
	Digest      string            `json:"digest"`
	Size        int               `json:"size"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func (d descriptor) path() string { return "blobs/" + strings.Replace(d.Digest, ":", "/", 1) }

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func encoded[T any](value T) []byte {
	data, _ := json.Marshal(value) // Plain data cannot fail to marshal.
	return data
}

// image returns an archive in the OCI image layout. Its one layer has the files under /usr/local.
func image(version, arch string, files []file, built time.Time) []byte {
	var archive []file
	blob := func(mediaType string, data []byte) descriptor {
		d := descriptor{MediaType: "application/vnd.oci.image." + mediaType, Digest: digest(data), Size: len(data)}
		archive = append(archive, file{d.path(), 0o644, data})
		return d
	}

	root := []file{{name: "tmp", mode: fs.ModeDir | 0o755}}
	for _, f := range files {
		if f.name == binaryPath || strings.HasPrefix(f.name, "share/doc/") {
			root = append(root, file{path.Join("usr/local", f.name), f.mode, f.data})
		}
	}
	contents := plainTar("", withFolders(root), built)
	layer := blob("layer.v1.tar+gzip", compressed(contents))
	config := blob("config.v1+json", fmt.Appendf(nil,
		`{"created":%q,"architecture":%q,"os":"linux","config":{"Env":["PATH=/usr/local/bin"],"Entrypoint":["gtr"]},`+
			`"rootfs":{"type":"layers","diff_ids":[%q]},"history":[{"created":%[1]q}]}`, built.UTC().Format(time.RFC3339), arch, digest(contents)))
	manifest := blob("manifest.v1+json", fmt.Appendf(nil,
		`{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":%s,"layers":[%s]}`, encoded(config), encoded(layer)))

	// A version may have characters that a tag may not.
	name := "gtr:" + strings.NewReplacer("+", "-", "~", "-").Replace(version)
	manifest.Annotations = map[string]string{"org.opencontainers.image.ref.name": name, "io.containerd.image.name": "docker.io/library/" + name}
	return plainTar("", withFolders(append(archive,
		file{"oci-layout", 0o644, []byte(`{"imageLayoutVersion":"1.0.0"}`)},
		file{"index.json", 0o644, fmt.Appendf(nil, `{"schemaVersion":2,"manifests":[%s]}`, encoded(manifest))},
		// Docker before version 25 reads only this file, which names the same blobs.
		file{"manifest.json", 0o644, fmt.Appendf(nil, `[{"Config":%q,"RepoTags":[%q],"Layers":[%q]}]`, config.path(), name, layer.path())},
	)), built)
}
