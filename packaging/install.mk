# Installing and packaging.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/sonde
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions

VERSION := $(shell sed -n 's/^const char help_version.*"sonde \([0-9.]*\).*/\1/p' cli/help.c)

# Calls $(1) with a mode, a directory and the files that go there.
define each_directory
$(call $(1),755,$(BINDIR),$(BUILD)/sonde)
$(call $(1),644,$(MANDIR)/man1,$(wildcard man/*.1))
$(call $(1),644,$(MANDIR)/man7,$(wildcard man/*.7))
$(call $(1),644,$(DOCDIR),README.md LICENSE)
$(call $(1),644,$(DOCDIR)/docs,$(wildcard docs/*.*))
$(call $(1),644,$(DOCDIR)/examples,$(wildcard examples/*.d))
$(call $(1),644,$(BASHDIR),packaging/bash/sonde)
$(call $(1),644,$(ZSHDIR),packaging/zsh/_sonde)
endef

install_in = install -D -m $(1) -t '$(DESTDIR)$(2)' $(3)
remove_from = rm -f $(foreach file,$(notdir $(3)),'$(DESTDIR)$(2)/$(file)')

.PHONY: install uninstall dist deb check-deb

install: $(BUILD)/sonde
	$(call each_directory,install_in)

uninstall:
	$(call each_directory,remove_from)
	@rmdir '$(DESTDIR)$(DOCDIR)/docs' '$(DESTDIR)$(DOCDIR)/examples' '$(DESTDIR)$(DOCDIR)' \
		2>/dev/null || true

# Of what is committed.
dist:
	@mkdir -p $(BUILD)
	git archive --prefix=sonde-$(VERSION)/ -o $(BUILD)/sonde-$(VERSION).tar.gz HEAD

deb:
	@$(INSTALL_PACKAGES) build deb
	@rm -rf $(BUILD)/deb
	+@$(MAKE_AFRESH) --silent install DESTDIR=$(BUILD)/deb/debian/sonde PREFIX=/usr \
		ZSHDIR=/usr/share/zsh/vendor-completions
	@packaging/make-deb $(BUILD)/deb $(VERSION)

check-deb:
	@$(INSTALL_PACKAGES) build targets deb shells
	+@packaging/check-deb
