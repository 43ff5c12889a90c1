package container

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gtr/compiler/capture"
	"gtr/runtime/binary/locate"
)

func idFrom(digit string) string { return strings.Repeat(digit, fullID) }

const (
	tasks    = "/io.containerd.runtime.v2.task/"
	kubepods = "/kubepods.slice/kubepods-pod1_2.slice/"
	session  = "/user.slice/user-1000.slice/user@1000.service/"
)

func inPod(name, kind string) string {
	return `{"annotations": {"io.kubernetes.cri.container-type": "` + kind + `", "io.kubernetes.cri.container-name": "` + name + `",
		"io.kubernetes.cri.sandbox-name": "cart-0", "io.kubernetes.cri.sandbox-namespace": "shop"}}`
}

// madeUpState has the set-ups that the tests with real runtimes do not reach.
func madeUpState() map[string]string {
	return map[string]string{
		"/var/lib/docker/containers/" + idFrom("1") + "/config.v2.json": `{"Name": "/web", "Config": {"Image": "nginx"}}`,
		"/var/lib/docker/containers/" + idFrom("2") + "/config.v2.json": `{"Name": "/k8s_db_db-0", "Config": {"Labels": {
			"io.kubernetes.container.name": "db", "io.kubernetes.pod.name": "db-0", "io.kubernetes.pod.namespace": "shop"}}}`,
		"/run/k3s/containerd" + tasks + "k8s.io/" + idFrom("3") + "/config.json": inPod("app", "container"),
		"/run/k0s/containerd" + tasks + "k8s.io/" + idFrom("4") + "/config.json": inPod("", "sandbox"),
		"/run/containerd" + tasks + "default/" + idFrom("5") + "/config.json":    `{"annotations": {"nerdctl/name": "a\u001b[2J\nb"}}`,
		"/var/lib/docker/containers/" + idFrom("6") + "/config.v2.json":          `{"Name": "/cut`,
		"/home/u/.local/share/containers/storage/vfs-containers/containers.json": `[{"id": "` + idFrom("7") + `", "names": ["own"]}]`,
		"/srv/pods/overlay-containers/volatile-containers.json":                  `[{"id": "` + idFrom("8") + `", "names": ["moved"]}]`,
		"/etc/containers/storage.conf":                                           "# graphroot = \"/x\"\ngraphroot = \"/srv/pods\"\n",
		"/etc/passwd":                                                            "root:x:0:0::/root:/bin/sh\nu:x:1000:1000::/home/u:/bin/sh\n",
		"/run/crun/scoped/config.json":                                           `{"linux": {"cgroupsPath": "machine.slice:mine:one"}}`,
		"/run/runc/kept/state.json":                                              `{"cgroup_paths": {"": "/sys/fs/cgroup/chosen"}}`,
		"/run/user/1000/crun/rootless/config.json":                               `{}`,
		"/run/user/1000/crun/claims/config.json":                                 `{"linux": {"cgroupsPath": "/system.slice/ssh.service"}}`,
	}
}

// namesOfCgroups gives the container of each cgroup on that machine.
func namesOfCgroups() map[string]string {
	return map[string]string{
		"/system.slice/docker-" + idFrom("1") + ".scope":                  "web",
		"/system.slice/docker-" + idFrom("1") + ".scope/init.scope":       "web",
		kubepods + "docker-" + idFrom("2") + ".scope":                     "shop/db-0/db",
		kubepods + "cri-containerd-" + idFrom("3") + ".scope":             "shop/cart-0/app",
		"/system.slice/kubepods-pod1.slice:cri-containerd:" + idFrom("4"): "shop/cart-0/POD",
		"/default/" + idFrom("5"):                                         `a\x1b[2J\x0ab`,
		"/docker/" + idFrom("6"):                                          "666666666666",
		session + "libpod-" + idFrom("7") + ".scope/container":            "own",
		"/machine.slice/libpod-" + idFrom("8") + ".scope":                 "moved",
		"/machine.slice/libpod-conmon-" + idFrom("8") + ".scope":          "host",
		"/machine.slice/mine-one.scope":                                   "scoped",
		"/chosen":                                                         "kept",
		session + "crun-rootless.scope":                                   "rootless",
		session + "docker-" + idFrom("1") + ".scope":                      "111111111111",
		"/system.slice/ssh.service":                                       "host",
		"/system.slice/_cpu.service":                                      "host",
		"/kept":                                                           "host",
	}
}

func madeUpDirectory(t *testing.T, selector Selector) *Directory {
	root := t.TempDir()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range madeUpState() {
		check(os.MkdirAll(filepath.Dir(root+name), 0o755))
		check(os.WriteFile(root+name, []byte(text), 0o644))
	}
	for name := range namesOfCgroups() {
		check(os.MkdirAll(root+"/cgroups"+name, 0o755))
	}
	// Opening this would block.
	check(os.MkdirAll(root+"/run/crun/pipe", 0o755))
	check(unix.Mkfifo(root+"/run/crun/pipe/config.json", 0o644))
	view, err := locate.Under(root)
	check(err)
	d := &Directory{Selector: selector, host: &host{view: view, root: root, cgroups: root + "/cgroups"}, entries: map[uint64]*entry{}}
	t.Cleanup(d.Close)
	d.scan()
	return d
}

func TestEachCgroupHasItsContainer(t *testing.T) {
	d := madeUpDirectory(t, Selector{})
	for name, want := range namesOfCgroups() {
		if got := d.Lookup(idOf(d.host.cgroups + name)); got.Path != name || got.Container.String() != want {
			t.Errorf("%s is %s in %s, want %s", name, got.Path, got.Container, want)
		}
	}
	if got := d.Lookup(1 << 60); got.Path != "" || got.Container == (capture.Container{}) {
		t.Errorf("an unknown id gives %+v", got)
	}
}

func TestSelectors(t *testing.T) {
	for _, c := range []struct {
		Selector
		want string
	}{
		{Selector{Containers: []string{"web"}}, "web"},
		{Selector{Containers: []string{"?b", "k*"}}, "kept shop/db-0/db"},
		{Selector{Containers: []string{"333333"}}, "shop/cart-0/app"},
		{Selector{Containers: []string{"33333", "host"}}, ""},
		{Selector{Containers: []string{"cart-0/app", "shop/db-*/*"}}, "shop/cart-0/app shop/db-0/db"},
		{Selector{Pods: []string{"cart-0"}}, "shop/cart-0/POD shop/cart-0/app"},
		{Selector{Pods: []string{"other/*"}}, ""},
		{Selector{Pods: []string{"shop/*"}, Containers: []string{"app", "web"}}, "shop/cart-0/app"},
		{Selector{Units: []string{"ssh", "cpu"}}, "_cpu.service ssh.service"},
		{Selector{Units: []string{"machine.slice"}}, "machine.slice"},
		{Selector{Units: []string{"machine.slice"}, Containers: []string{"*"}}, "moved scoped"},
	} {
		d := madeUpDirectory(t, c.Selector)
		var got []string
		for _, folder := range d.Selected() {
			name := filepath.Base(folder)
			if c.NamesContainers() {
				name = d.Lookup(idOf(folder)).Container.String()
			}
			got = append(got, name)
		}
		if slices.Sort(got); strings.Join(got, " ") != c.want {
			t.Errorf("%s selects %q, want %s", c.Selector, got, c.want)
		}
	}
}

func TestOnlyTheLatestRemovedCgroupsAreKept(t *testing.T) {
	d := madeUpDirectory(t, Selector{})
	id := idOf(d.host.cgroups + "/chosen")
	d.remove(id)
	for n := range uint64(keptOnHost) {
		if d.entries[id] == nil {
			t.Fatalf("it was forgotten after %d others", n)
		}
		d.remove(1<<60 + n)
	}
	if d.entries[id] != nil || len(d.removed) != keptOnHost {
		t.Errorf("%d are kept", len(d.removed))
	}
}
