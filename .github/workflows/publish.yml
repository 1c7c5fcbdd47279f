# Publishes the site, and copies of the lessons that install from this repository.
# Once, under Settings > Pages, choose "GitHub Actions" as the source.
name: publish
on: [push, workflow_dispatch]
permissions:
  contents: read
jobs:
  build:
    if: github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 20
    concurrency: build
    permissions:
      contents: write
    env:
      # The CPU build of torch, several gigabytes smaller than the default.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      # Colab opens notebooks from a branch, not from a site. Each run replaces this one.
      COPIES: colab-copies
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make address URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" BRANCH="$COPIES"
      - run: .venv/bin/pytest -q tests/test_site.py
      - run: make site
      - name: Push the copies
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git checkout -q --orphan "$COPIES"
          # A workflow's token may not push workflows.
          git rm -qrf .github
          git commit -qam "The lessons of $GITHUB_SHA, with their address"
          git push -q --force origin "$COPIES"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _docs
  deploy:
    needs: build
    runs-on: ubuntu-latest
    concurrency: deploy
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
