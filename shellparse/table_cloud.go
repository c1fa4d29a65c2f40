package shellparse

import (
	"slices"
	"strings"
)

func cloudTools() []program {
	return []program{
		docker(),
		{names: "docker-compose podman-compose", does: runsCode | exact, flags: composeFlags, subs: composeCommands(), more: standaloneCompose},
		{names: "kubectl oc", does: network | exact,
			flags: "-n,--namespace= --context= --cluster= --user= --as= --token= -s,--server=url --kubeconfig=program --request-timeout= " +
				"-o,--output= -l,--selector= -c,--container= -A,--all-namespaces --all --force", subs: []program{
				{names: "get describe", does: network, more: kubeSecrets},
				{names: "logs top explain version api-resources events", does: network},
				{names: "apply replace diff patch", does: network, flags: "-f,--filename=named -k,--kustomize=named"},
				{names: "create", does: network, flags: "-f,--filename=named --from-file=mention --from-env-file=read", more: kubeSecrets},
				{names: "delete drain", does: network | destroys, flags: "-f,--filename=named"},
				{names: "exec run debug", does: network | narrow},
				{names: "cp", does: network, more: transfer},
				{names: "config", does: network | narrow, flags: "--raw:secret --flatten:secret"},
			}},
		{names: "helm", does: network | exact, flags: "-n,--namespace= --kube-context= -f,--values=named --post-renderer=program", subs: []program{
			{names: "template lint package create", does: runsCode},
			{names: "uninstall,delete,del,un", does: network | destroys},
		}},
		{names: "terraform tofu terragrunt", does: publishes | singleDash,
			flags: "-chdir=dir -var= -var-file=read -target= -out=write -state=mention -version:about", subs: []program{
				{names: "fmt validate init get providers graph version", does: runsCode},
				{names: "plan import refresh", does: publishes},
				{names: "apply", does: publishes | narrow, flags: "-destroy:destroys", more: terraformDestroy},
				{names: "destroy", does: publishes | destroys},
				{names: "output show console", does: publishes | printsSecret},
				{names: "state", does: publishes, subs: []program{
					{names: "pull show", does: publishes | printsSecret},
					{names: "rm push", does: publishes | destroys},
				}},
			}},
		{names: "aws gcloud gsutil az doctl heroku fly,flyctl vercel netlify wrangler firebase pulumi vault ansible ansible-playbook " +
			"serverless cdk", does: publishes | exact | foreign | narrow, more: cloudSecrets,
			flags: "--profile= --region= --project= --output= --endpoint-url=url"},
	}
}

const composeFlags = "-f,--file=read -p,--project-name= --project-directory=mention --env-file=read --profile="

func composeCommands() []program {
	return []program{
		{names: "up build ps logs start stop restart config", does: runsCode, flags: "-f,--follow"},
		{names: "run exec", does: runsCode | narrow},
		{names: "down rm", does: runsCode | narrow, flags: "-v,--volumes:destroys -f,--force"},
		{names: "push pull publish", does: publishes},
	}
}

func docker() program {
	verbs := []program{
		{names: "ps,ls,list images logs inspect stop start restart kill tag version info", does: runsCode},
		{names: "build", does: runsCode, flags: "-f,--file=read -t,--tag= --build-arg= --secret=mention -o,--output=mention --push:network"},
		{names: "run create exec", does: runsCode | inOrder | narrow, operands: "text", more: dockerMounts,
			flags: "-v,--volume= --mount= -e,--env= --env-file=read -p,--publish= -w,--workdir= -u,--user= --name= --network= " +
				"--entrypoint= --platform= -l,--label= -m,--memory= --privileged"},
		{names: "push pull login logout search", does: publishes},
		{names: "rm,remove rmi", does: runsCode | narrow, flags: "-f,--force -v,--volumes:destroys"},
		{names: "prune", does: runsCode | destroys, flags: "-f,--force -a,--all"},
	}
	return program{names: "docker podman nerdctl", does: runsCode | exact, more: dockerSynonyms,
		flags: "-H,--host=url:network -c,--context= --config=program -l,--log-level=" + version,
		subs: slices.Concat(verbs, []program{
			{names: "container image system network builder buildx manifest", does: runsCode, subs: verbs},
			{names: "volume", does: runsCode, subs: []program{{names: "rm,remove prune", does: runsCode | destroys}}},
			{names: "compose", does: runsCode, flags: composeFlags, subs: composeCommands()},
		})}
}

// dockerSynonyms lets rules for "docker image push" and "docker push" match each other, and so on.
func dockerSynonyms(c *command) {
	pairs := "container.ps=ps image.ps=images image.rm=rmi buildx.build=build builder.build=build"
	for verb := range strings.FieldsSeq("run create exec logs inspect stop start restart kill rm") {
		pairs += " container." + verb + "=" + verb
	}
	for verb := range strings.FieldsSeq("build push pull tag") {
		pairs += " image." + verb + "=" + verb
	}
	for pair := range strings.FieldsSeq(pairs) {
		switch long, short, _ := strings.Cut(pair, "="); strings.Join(c.subs, ".") {
		case long:
			c.alsoAs(2, short)
		case short:
			c.alsoAs(1, strings.Split(long, ".")...)
		}
	}
	if len(c.subs) > 0 && c.subs[0] == "compose" {
		c.alsoAs(1)
		c.Also[len(c.Also)-1].Program += "-compose"
	}
}

// standaloneCompose lets a rule for "docker compose" match docker-compose.
func standaloneCompose(c *command) {
	c.alsoAs(0, "compose")
	c.Also[len(c.Also)-1].Program = strings.TrimSuffix(c.name, "-compose")
}

// dockerMounts records the host's side of each bind mount.
func dockerMounts(c *command) {
	for _, volume := range c.values("--volume") {
		if name, _, _ := strings.Cut(volume.text, ":"); !volume.unknown && startsAmong(name, "/ .") {
			c.tree(literal(name), Mention)
		}
	}
	for _, mount := range c.values("--mount") {
		for field := range strings.SplitSeq(mount.start(), ",") {
			if key, name, _ := strings.Cut(field, "="); among(key, "source src") && startsAmong(name, "/ .") {
				c.tree(literal(name), Mention)
			}
		}
	}
}

func kubeSecrets(c *command) {
	if len(c.operands) > 0 && containsAmong(strings.ToLower(c.operands[0].text), "secret token") {
		c.does |= printsSecret
	}
}

func terraformDestroy(c *command) {
	if c.has("-destroy") {
		c.alsoAs(1, "destroy")
	}
}

func cloudSecrets(c *command) {
	for _, a := range c.operands {
		if containsAmong(a.text, "access-token identity-token session-token login-password secret-value export-credentials auth:token") ||
			among(a.text, "token assume-role secrets secret") || c.name == "vault" && among(a.text, "read get") {
			c.does |= printsSecret
		}
	}
	if c.name == "aws" && slices.Contains(c.Operands, "configure") {
		secretSetting(c)
	}
}
