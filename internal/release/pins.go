package release

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ignitegen/ignitegen/internal/release/upstream"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const parallelRequests = 12

// pinner fills a lock's programs and images. It copies from the old lock what
// it may, and notes the rest, to be fetched side by side.
type pinner struct {
	Request
	src  *source
	lock *spec.Lock

	// checksums are keyed by the URL that lists them, so that each list is read once.
	checksums map[string][]wantedChecksum
	digests   []spec.Program
	mu        sync.Mutex // guards lock while fetching
}

type wantedChecksum struct {
	file upstream.File
	// pinned, if set, is what it must still be.
	pinned string
	arch   spec.Arch
	into   map[spec.Arch]spec.Artifact
}

func pin(ctx context.Context, src *source, r Request, chosen versions, lock *spec.Lock) error {
	p := &pinner{Request: r, src: src, lock: lock, checksums: map[string][]wantedChecksum{}}
	for program, version := range chosen {
		if image := upstream.ImageName(program, version); image != "" {
			p.addImage(program, spec.ImagePin{Version: version, Name: image})
		} else {
			p.addProgram(program, version)
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, url := range slices.Sorted(maps.Keys(p.checksums)) {
		group.Go(func() error { return p.fetchChecksums(ctx, url) })
	}
	for _, program := range p.digests {
		group.Go(func() error { return p.fetchDigest(ctx, program, chosen[program]) })
	}
	return group.Wait()
}

func (p *pinner) addProgram(program spec.Program, version spec.Version) {
	files := map[string]map[spec.Arch]spec.Artifact{}
	for _, arch := range p.Spec.Arches() {
		for _, file := range upstream.Files(program, version, arch) {
			if p.kubeletOnly && program == spec.ProgramKubernetes && file.Name != "kubelet" {
				continue
			}
			if files[file.Name] == nil {
				files[file.Name] = map[spec.Arch]spec.Artifact{}
			}
			p.addFile(file, arch, p.Old.Programs[program].Files[file.Name][arch], files[file.Name])
		}
	}
	p.lock.Programs[program] = spec.Release{Version: version, Files: files}
}

func (p *pinner) addImage(program spec.Program, image spec.ImagePin) {
	old := p.Old.Images[program]
	switch {
	case p.Spec.Mirror != "":
		image.Archives = map[spec.Arch]spec.Artifact{}
		for _, arch := range p.Spec.Arches() {
			p.addFile(upstream.ImageArchive(image.Name, arch), arch, old.Archives[arch], image.Archives)
		}
	case old.Name == image.Name && old.Digest != "" && !p.Upgrade:
		image.Digest = old.Digest
	default:
		p.digests = append(p.digests, program)
	}
	if p.lock.Images == nil {
		p.lock.Images = map[spec.Program]spec.ImagePin{}
	}
	p.lock.Images[program] = image
}

func (p *pinner) addFile(file upstream.File, arch spec.Arch, old spec.Artifact, into map[spec.Arch]spec.Artifact) {
	wanted := wantedChecksum{file: file, arch: arch, into: into}
	// The URL holds the version, so an equal URL is the same file.
	if old.URL == file.URL && !p.Upgrade {
		if p.Old.Mirror == p.lock.Mirror {
			into[arch] = old
			return
		}
		wanted.pinned = old.SHA256
	}
	p.checksums[file.SumsURL] = append(p.checksums[file.SumsURL], wanted)
}

func (p *pinner) fetchChecksums(ctx context.Context, url string) error {
	sums, err := p.src.read(ctx, url)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, wanted := range p.checksums[url] {
		digest, err := wanted.file.Checksum(sums)
		if err != nil {
			return failure(p.src.place(url), err, p.src.checkServer())
		}
		if wanted.pinned != "" && wanted.pinned != digest {
			return failure(p.src.place(url),
				fmt.Errorf("it gives %s for %s, but the lock pins %s", digest, wanted.file.Name, wanted.pinned),
				"set `mirror` back, or, if you trust these files, run `ignitegen lock --upgrade`")
		}
		wanted.into[wanted.arch] = spec.Artifact{URL: wanted.file.URL, SHA256: digest}
	}
	return nil
}

func (p *pinner) fetchDigest(ctx context.Context, program spec.Program, version spec.Version) error {
	name := upstream.ImageName(program, version)
	digest, err := p.src.imageDigest(ctx, name)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lock.Images[program] = spec.ImagePin{Version: version, Name: name, Digest: digest}
	return nil
}
