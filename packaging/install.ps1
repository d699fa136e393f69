# Installs Skillhold for the current user, on Windows. It is written for PowerShell 5.1 and later.
#
#   SKILLHOLD_PREFIX        where `bin` and `share` go; the default is %LOCALAPPDATA%\Programs\skillhold
#   SKILLHOLD_DOWNLOAD_URL  a URL or a folder that has the release's archives
#   SKILLHOLD_KEEP_PATH     set it to leave the user's PATH as it is

# One block, so that `Invoke-Expression` leaves nothing in the caller's session, and runs no script that was cut short.
& {
    $ErrorActionPreference = 'Stop'
    # The progress bar slows downloads badly in 5.1.
    $ProgressPreference = 'SilentlyContinue'

    # The release fills these in. The digests are here so that whoever serves the archives cannot change them.
    $version = '@VERSION@'
    $releaseUrl = '@URL@'
    $digests = '@DIGESTS@'

    function Get-Archive($source, $file) {
        try {
            if ($source -match '^https?://') {
                Invoke-WebRequest -UseBasicParsing -Uri $source -OutFile $file
            } else {
                Copy-Item -LiteralPath $source -Destination $file
            }
        } catch {
            throw "could not download the archive; check SKILLHOLD_DOWNLOAD_URL. $_"
        }
    }

    function Copy-Tree($from, $to) {
        [void][IO.Directory]::CreateDirectory($to)
        foreach ($item in Get-ChildItem -LiteralPath $from -Force) {
            $target = [IO.Path]::Combine($to, $item.Name)
            if ($item.PSIsContainer) { Copy-Tree $item.FullName $target } else { [void]$item.CopyTo($target, $true) }
        }
    }

    # Windows lets a running program be renamed, but not replaced. A later install deletes one that is still in use.
    function Install-Program($from, $bin) {
        $program = [IO.Path]::Combine($bin, 'skillhold.exe')
        $unique = "$program.$([Guid]::NewGuid().ToString('N'))"
        [void][IO.Directory]::CreateDirectory($bin)
        [IO.File]::Copy($from, "$unique.new")
        if ([IO.File]::Exists($program)) { [IO.File]::Move($program, "$unique.old") }
        [IO.File]::Move("$unique.new", $program)
        Get-ChildItem -LiteralPath $bin -Filter 'skillhold.exe.*.old' | Remove-Item -ErrorAction SilentlyContinue
    }

    # Through the registry, because [Environment] would expand each %VARIABLE% in the value for good.
    function Add-ToPath($bin) {
        $key = [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment')
        $folders = @($key.GetValue('Path', '', 'DoNotExpandEnvironmentNames') -split ';' | Where-Object { $_ })
        if ($folders -notcontains $bin) {
            $key.SetValue('Path', ((@($bin) + $folders) -join ';'), 'ExpandString')
            # This changes nothing, but makes Windows announce the new environment.
            [Environment]::SetEnvironmentVariable('SKILLHOLD_INSTALLING', [NullString]::Value, 'User')
            Write-Host "Added $bin to your PATH. Restart open terminals and hosts."
        }
        $key.Close()
    }

    if ($env:OS -ne 'Windows_NT') { throw 'this script is for Windows; on Linux and macOS, run install.sh' }
    $base = if ($env:SKILLHOLD_DOWNLOAD_URL) { $env:SKILLHOLD_DOWNLOAD_URL } else { $releaseUrl }
    if (-not $base) { throw 'set SKILLHOLD_DOWNLOAD_URL to the URL or the folder that has the archives' }
    $prefix = $env:SKILLHOLD_PREFIX
    if (-not $prefix) { $prefix = [IO.Path]::Combine($env:LOCALAPPDATA, 'Programs', 'skillhold') }
    $prefix = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($prefix)
    $bin = [IO.Path]::Combine($prefix, 'bin')

    # Windows 11 on Arm runs x86-64 programs.
    $name = "skillhold-$version-x86_64-windows"
    if ($digests -notmatch "([0-9a-f]{64}) +$([Regex]::Escape("$name.zip"))") {
        throw "this release has no digest for $name.zip; build Skillhold from source"
    }
    $expected = $Matches[1]

    $scratch = [IO.Path]::Combine([IO.Path]::GetTempPath(), [IO.Path]::GetRandomFileName())
    [void][IO.Directory]::CreateDirectory($scratch)
    try {
        $archive = [IO.Path]::Combine($scratch, "$name.zip")
        Get-Archive "$($base.TrimEnd('/'))/$name.zip" $archive
        # Not Get-FileHash, which 5.1 cannot find when PowerShell 7 is among its ancestors.
        $hash = [Security.Cryptography.SHA256]::Create().ComputeHash([IO.File]::ReadAllBytes($archive))
        $actual = [BitConverter]::ToString($hash).Replace('-', '').ToLowerInvariant()
        if ($actual -ne $expected) {
            throw "the digest of $name.zip is $actual, not $expected; nothing was installed, so try again"
        }
        Add-Type -AssemblyName System.IO.Compression.FileSystem
        [IO.Compression.ZipFile]::ExtractToDirectory($archive, $scratch)
        Copy-Tree ([IO.Path]::Combine($scratch, $name, 'share')) ([IO.Path]::Combine($prefix, 'share'))
        Install-Program ([IO.Path]::Combine($scratch, $name, 'bin', 'skillhold.exe')) $bin
    } finally {
        Remove-Item -LiteralPath $scratch -Recurse -Force -ErrorAction SilentlyContinue
    }

    Write-Host "Installed Skillhold $version in $bin"
    if (-not $env:SKILLHOLD_KEEP_PATH) { Add-ToPath $bin }
}
