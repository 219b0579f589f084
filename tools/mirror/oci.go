package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/ignitegen/ignitegen/internal/release/upstream"
)

// publishImage writes an OCI archive of one layer. The layer is not compressed,
// so that importing it costs a booting machine little.
func publishImage(out tree, name string, config v1.Config, files []entry) error {
	var layerTar bytes.Buffer
	if err := tarOf(files)(&layerTar); err != nil {
		return err
	}
	config.Env, config.WorkingDir = []string{imagePath}, "/"

	archive := ociArchive{regular("oci-layout", 0o644, []byte(`{"imageLayoutVersion":"1.0.0"}`))}
	layer := archive.addBlob(types.OCIUncompressedLayer, layerTar.Bytes())
	configFile, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: string(arch), Config: config,
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{layer.Digest}},
	})
	if err != nil {
		return err
	}
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: archive.addBlob(types.OCIConfigJSON, configFile), Layers: []v1.Descriptor{layer},
	})
	if err != nil {
		return err
	}
	image := archive.addBlob(types.OCIManifestSchema1, manifest)
	image.Platform = &v1.Platform{OS: "linux", Architecture: string(arch)}
	_, tag, _ := strings.Cut(name, ":")
	image.Annotations = map[string]string{"io.containerd.image.name": name, "org.opencontainers.image.ref.name": tag}
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{image}})
	if err != nil {
		return err
	}
	archive = append(archive, regular("index.json", 0o644, index))
	return out.publish(upstream.ImageArchive(name, arch), digestAndName, tarOf(archive))
}

type ociArchive []entry

func (a *ociArchive) addBlob(mediaType types.MediaType, data []byte) v1.Descriptor {
	digest := v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(data))}
	*a = append(*a, regular("blobs/sha256/"+digest.Hex, 0o644, data))
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(data)), Digest: digest}
}
